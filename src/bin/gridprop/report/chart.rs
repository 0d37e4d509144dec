//! Charts of plain numbers, as SVG.
//!
//! Names and legends stay out of the drawing: the page sets them as text, which wraps instead of being clipped.

use std::ops::Range;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{Value, context};
use ndarray::Array2;
use plotters::prelude::*;

use super::axis::Axis;
use super::colours::{self, INK, RULE, Ramp};

/// Coordinates are whole numbers, so the drawing is larger than it is shown and curves stay smooth.
const WIDTH: u32 = 1000;
const FONT: u32 = 50;
const CHARACTER: u32 = 25;

pub type Points = Vec<(f64, f64)>;

#[derive(Clone, Copy)]
pub enum Mark {
    Line,
    Dashed,
    /// Bars of this width, up from zero.
    Bars(f64),
    /// One of [`SHAPES`], so that colour is never the only difference.
    Dots(usize),
}

const SHAPES: [&str; 4] = ["●", "▲", "■", "◆"];

struct Series {
    name: String,
    colour: RGBColor,
    mark: Mark,
    points: Points,
}

pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    height: u32,
    series: Vec<Series>,
    /// A colour, then the place, low end and high end of each error bar.
    errors: Vec<(RGBColor, [f64; 3])>,
    /// Fills the axes' ranges; its first row is the lowest.
    backdrop: Option<Array2<RGBColor>>,
    scale: Option<Value>,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (series, errors) = (Vec::new(), Vec::new());
        Self { title: title.into(), x, y, height: 720, series, errors, backdrop: None, scale: None }
    }

    /// Adds a series; one with a name is in the legend.
    pub fn with(mut self, name: impl Into<String>, colour: RGBColor, mark: Mark, points: Points) -> Self {
        self.series.push(Series { name: name.into(), colour, mark, points });
        self
    }

    /// Adds a bar around each `[x, y, error]`.
    pub fn with_errors(mut self, colour: RGBColor, points: impl IntoIterator<Item = [f64; 3]>) -> Self {
        self.errors.extend(points.into_iter().map(|[x, y, error]| (colour, [x, y - error, y + error])));
        self
    }

    pub fn with_backdrop(self, pixels: Array2<RGBColor>) -> Self {
        Self { backdrop: Some(pixels), height: 920, ..self }
    }

    /// A backdrop of `values`, from 0 to `high`, and the scale to read it by.
    pub fn with_heat(self, name: &str, values: &Array2<f64>, high: f64, ramp: Ramp) -> Self {
        let scale = context! { name, high => super::significant(high, 2), gradient => ramp.css() };
        Self { scale: Some(scale), ..self.with_backdrop(values.mapv(|value| ramp.at(value / high))) }
    }

    /// The figure, for the page's template.
    pub fn figure(&self) -> Result<Value> {
        let key = |series: &Series| {
            let symbol = match series.mark {
                Mark::Line => "━━",
                Mark::Dashed => "╍╍",
                Mark::Bars(_) => "▮",
                Mark::Dots(shape) => SHAPES[shape % SHAPES.len()],
            };
            context! { name => &series.name, colour => colours::css(series.colour), symbol }
        };
        Ok(context! {
            title => &self.title,
            x => &self.x.name,
            y => &self.y.name,
            svg => Value::from_safe_string(self.svg()?),
            legend => self.series.iter().filter(|series| !series.name.is_empty()).map(key).collect::<Value>(),
            scale => self.scale.clone(),
        })
    }

    fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        let area = self.draw(&mut svg)?;
        if let Some(pixels) = &self.backdrop {
            let after_opening_tag = svg.find('>').map_or(0, |end| end + 1);
            svg.insert_str(after_opening_tag, &image_element(pixels, area)?);
        }
        Ok(svg)
    }

    /// Returns the pixels that the axes enclose.
    fn draw(&self, svg: &mut String) -> Result<(Range<i32>, Range<i32>)> {
        let root = SVGBackend::with_string(svg, (WIDTH, self.height)).into_drawing_area();
        let overhang = (self.x.longest_label() as u32 * CHARACTER / 2).max(CHARACTER);
        let mut chart = ChartBuilder::on(&root)
            .margin_top(FONT / 2)
            .margin_right(overhang)
            .x_label_area_size(FONT + 20)
            .y_label_area_size(((self.y.longest_label().max(3) as u32 + 1) * CHARACTER + 10).max(overhang))
            .build_cartesian_2d(self.x.thinned(), self.y.clone())?;
        let rules = if self.backdrop.is_some() { TRANSPARENT } else { RULE.into() };
        chart
            .configure_mesh()
            .bold_line_style(rules.stroke_width(2))
            .axis_style(INK.stroke_width(2))
            .set_all_tick_mark_size(10)
            .label_style(("sans-serif", FONT, &INK))
            .draw()?;
        for &(colour, [x, low, high]) in &self.errors {
            chart.draw_series([PathElement::new([(x, low), (x, high)], colour.stroke_width(4))])?;
        }
        for Series { colour, mark, points, .. } in &self.series {
            let size = if points.len() > 200 { 8 } else { 13 };
            let points = points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite());
            match *mark {
                Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(6)))?,
                Mark::Dashed => chart.draw_series(DashedLineSeries::new(points, 20, 12, colour.stroke_width(5)))?,
                Mark::Bars(width) => chart
                    .draw_series(points.map(|(x, y)| {
                        Rectangle::new([(x - width / 2.0, 0.0), (x + width / 2.0, y)], colour.filled())
                    }))?,
                // A white rim keeps a dot visible on a backdrop of its own colour.
                Mark::Dots(shape) => chart.draw_series(points.map(|point| {
                    EmptyElement::at(point)
                        + Polygon::new(outline(shape, size + 4), WHITE)
                        + Polygon::new(outline(shape, size), *colour)
                }))?,
            };
        }
        root.present()?;
        Ok(chart.plotting_area().get_pixel_range())
    }
}

/// The corners of one of [`SHAPES`].
fn outline(shape: usize, size: i32) -> Vec<(i32, i32)> {
    let (corners, turn, reach) = [(10, 0.0, 1.0), (3, 0.0, 1.4), (4, 0.5, 1.25), (4, 0.0, 1.25)][shape % SHAPES.len()];
    let corner = |k: i32| {
        let (sin, cos) = (std::f64::consts::TAU * (f64::from(k) + turn) / f64::from(corners)).sin_cos();
        ((reach * f64::from(size) * sin).round() as i32, (-reach * f64::from(size) * cos).round() as i32)
    };
    (0..corners).map(corner).collect()
}

/// An embedded PNG, which is a hundredth the size of a rectangle per pixel.
fn image_element(pixels: &Array2<RGBColor>, (across, down): (Range<i32>, Range<i32>)) -> Result<String> {
    let top_first = pixels.slice(ndarray::s![..;-1, ..]);
    let bytes: Vec<u8> = top_first.iter().flat_map(|&RGBColor(red, green, blue)| [red, green, blue]).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixels.ncols() as u32, pixels.nrows() as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&bytes)?;
    let (x, y, width, height, data) =
        (across.start, down.start, across.len(), down.len(), BASE64_STANDARD.encode(file));
    Ok(format!(
        r#"<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" href="data:image/png;base64,{data}"/>"#
    ))
}
