//! Colours that stay apart for colour-blind readers.

use plotters::style::RGBColor;

pub const BLUE: RGBColor = RGBColor(0, 114, 178);
pub const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub const INK: RGBColor = RGBColor(34, 34, 34);
pub const GREY: RGBColor = RGBColor(130, 130, 130);
pub const RULE: RGBColor = RGBColor(232, 232, 232);
const PAPER: RGBColor = RGBColor(255, 255, 255);

/// The Okabe–Ito palette.
pub const PALETTE: [RGBColor; 8] = [
    BLUE,
    VERMILION,
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
    INK,
];

/// Evenly spaced colours, blended between.
#[derive(Clone, Copy)]
pub struct Ramp(&'static [RGBColor]);

impl Ramp {
    /// From one class to the other, through doubt.
    pub const PROBABILITY: Self = Self(&[RGBColor(74, 151, 206), RGBColor(250, 250, 247), RGBColor(240, 150, 70)]);
    /// From none to most, darkening all the way, so that it survives a grey printer.
    pub const AMOUNT: Self =
        Self(&[RGBColor(246, 244, 251), RGBColor(190, 178, 220), RGBColor(122, 98, 175), RGBColor(58, 24, 112)]);

    /// The colour at `position`, from 0 to 1.
    pub fn at(self, position: f64) -> RGBColor {
        let scaled = position.clamp(0.0, 1.0) * (self.0.len() - 1) as f64;
        let below = (scaled as usize).min(self.0.len() - 2);
        blend(self.0[below], self.0[below + 1], scaled - below as f64)
    }

    pub fn css(self) -> String {
        let stops: Vec<_> = self.0.iter().map(|&stop| css(stop)).collect();
        format!("linear-gradient(to right,{})", stops.join(","))
    }
}

/// `colour` thinned with white: all of it at a `strength` of 1.
pub fn tint(colour: RGBColor, strength: f64) -> RGBColor {
    blend(PAPER, colour, strength)
}

fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let mix = |from: u8, to: u8| (f64::from(from) + share * (f64::from(to) - f64::from(from))).round() as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

pub fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
