//! Checked inputs and targets.

use std::borrow::Cow;

use ndarray::{Array1, Array2, Axis, CowArray, Ix1, Ix2};
use rayon::prelude::*;

use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::network::Network;
use crate::simd::with_simd;

/// `f32` or `f64`. The fast backends read `f32` rows in place; the reference and posteriors keep all of an `f64`.
pub trait Real: Copy + Into<f64> + Send + Sync + sealed::Stored + 'static {}
impl Real for f32 {}
impl Real for f64 {}

mod sealed {
    use ndarray::{ArrayBase, CowArray, CowRepr, Ix2};

    /// Naming the element type, which `CowArray` leaves to a projection, keeps a dataset covariant in its lifetime.
    #[derive(Clone, Debug)]
    pub enum Storage<'a> {
        Single(ArrayBase<CowRepr<'a, f32>, Ix2, f32>),
        Double(ArrayBase<CowRepr<'a, f64>, Ix2, f64>),
    }

    pub trait Stored: Sized {
        fn store(values: CowArray<'_, Self, Ix2>) -> Storage<'_>;
        fn in_range(self) -> bool;
    }

    impl Stored for f32 {
        fn store(values: CowArray<'_, Self, Ix2>) -> Storage<'_> {
            Storage::Single(values)
        }

        #[inline]
        fn in_range(self) -> bool {
            self.abs() <= crate::limits::MAGNITUDE as f32
        }
    }

    impl Stored for f64 {
        fn store(values: CowArray<'_, Self, Ix2>) -> Storage<'_> {
            Storage::Double(values)
        }

        #[inline]
        fn in_range(self) -> bool {
            self.abs() <= crate::limits::MAGNITUDE
        }
    }
}
use sealed::Storage;

/// Values a thread checks at a time; fewer are not worth waking one for.
const CHECKED_AT_ONCE: usize = 1 << 18;

/// Whether all are finite and within the limit.
pub(crate) fn in_range<A: Real>(values: &[A]) -> bool {
    with_simd!(_simd => values.iter().fold(0, |faults, value| faults | u32::from(!value.in_range()))) == 0
}

fn check_range<A: Real>(values: &CowArray<A, Ix2>) -> Result<()> {
    let (flat, columns, limit) = (flat(values), values.ncols(), limits::MAGNITUDE);
    if if flat.len() > CHECKED_AT_ONCE { flat.par_chunks(CHECKED_AT_ONCE).all(in_range) } else { in_range(flat) } {
        return Ok(());
    }
    let place = flat.iter().position(|value| !value.in_range()).expect("one is out of range");
    let (row, column, value) = (place / columns + 1, place % columns + 1, flat[place].into());
    Err(Error::Data(format!("row {row}, column {column} is {value:e}; inputs must be finite and within ±{limit:e}")))
}

/// Finite numbers, row after row, in the caller's precision.
#[derive(Clone, Debug)]
pub(crate) struct Matrix<'a>(Storage<'a>);

impl<'a> Matrix<'a> {
    pub fn new<A: Real>(values: CowArray<'a, A, Ix2>) -> Result<Self> {
        let matrix = Self::unchecked(values)?;
        matrix.check().map(|()| matrix)
    }

    /// For predictions, where a pass of its own over the values would take a tenth of the time.
    pub fn unchecked<A: Real>(values: CowArray<'a, A, Ix2>) -> Result<Self> {
        let rows = values.nrows();
        ensure!(rows <= limits::ROWS, TooLarge, "{rows} rows are past the limit of {}", limits::ROWS);
        let values = if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned().into() };
        Ok(Self(A::store(values)))
    }

    /// Names the first value that is out of range.
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Storage::Single(values) => check_range(values),
            Storage::Double(values) => check_range(values),
        }
    }

    pub fn rows(&self) -> usize {
        self.dim().0
    }

    pub fn columns(&self) -> usize {
        self.dim().1
    }

    fn dim(&self) -> (usize, usize) {
        match &self.0 {
            Storage::Single(values) => values.dim(),
            Storage::Double(values) => values.dim(),
        }
    }

    /// Row-major f32, borrowed where the caller's already were.
    pub fn single(&self) -> Cow<'_, [f32]> {
        match &self.0 {
            Storage::Single(values) => flat(values).into(),
            Storage::Double(values) if values.len() > CHECKED_AT_ONCE => flat(values)
                .par_iter()
                .with_min_len(CHECKED_AT_ONCE)
                .map(|&value| value as f32)
                .collect::<Vec<_>>()
                .into(),
            Storage::Double(values) => flat(values).iter().map(|&value| value as f32).collect(),
        }
    }

    /// Row-major f64, if the caller's were.
    pub fn as_double(&self) -> Option<&[f64]> {
        if let Storage::Double(values) = &self.0 { Some(flat(values)) } else { None }
    }

    /// In f64 and standard layout, borrowed where the caller's already were.
    pub fn double(&self) -> CowArray<'_, f64, Ix2> {
        match &self.0 {
            Storage::Single(values) => values.mapv(f64::from).into(),
            Storage::Double(values) => values.view().into(),
        }
    }

    pub fn select(&self, rows: &[usize]) -> Matrix<'static> {
        fn gather<A: Real>(values: &CowArray<A, Ix2>, rows: &[usize]) -> Matrix<'static> {
            let (all, width) = (flat(values), values.ncols());
            let mut chosen = Vec::with_capacity(rows.len() * width);
            rows.iter().for_each(|row| chosen.extend_from_slice(&all[row * width..][..width]));
            Matrix(A::store(Array2::from_shape_vec((rows.len(), width), chosen).expect("whole rows").into()))
        }
        match &self.0 {
            Storage::Single(values) => gather(values, rows),
            Storage::Double(values) => gather(values, rows),
        }
    }
}

fn flat<'a, A>(values: &'a CowArray<A, Ix2>) -> &'a [A] {
    values.as_slice().expect("a matrix is in standard layout")
}

/// Rows of inputs with a target each, checked once. It borrows row-major views and copies any others.
///
/// ```
/// use ndarray::array;
/// let x = array![[0.0, 1.0], [1.0, 0.5], [2.0, -1.0]];
/// let soft = gridprop::Dataset::binary(x.view(), array![0.0, 0.25, 1.0])?;
/// let three = gridprop::Dataset::labelled(x.view(), &[2, 0, 1], 3)?;
/// assert_eq!((soft.rows(), three.classes()), (3, 3));
/// # Ok::<(), gridprop::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    pub(crate) x: Matrix<'a>,
    /// One column: the probability of class 1 for two classes, and otherwise the class's number.
    pub(crate) t: Matrix<'a>,
    classes: usize,
}

impl<'a> Dataset<'a> {
    /// Two classes. Each target is a label, 0 or 1, or the probability of a 1.
    pub fn binary<A: Real, B: Real>(
        x: impl Into<CowArray<'a, A, Ix2>>,
        targets: impl Into<CowArray<'a, B, Ix1>>,
    ) -> Result<Self> {
        let targets: CowArray<B, Ix1> = targets.into();
        if let Some(row) = targets.iter().position(|&t| !(0.0..=1.0).contains(&t.into())) {
            let value: f64 = targets[row].into();
            return Err(Error::Data(format!("the target of row {} is {value}, outside 0 to 1", row + 1)));
        }
        Self::new(x.into(), targets, 2)
    }

    /// Any number of classes. Each label is a class's number, from 0.
    pub fn labelled<A: Real>(x: impl Into<CowArray<'a, A, Ix2>>, labels: &[usize], classes: usize) -> Result<Self> {
        ensure!(classes >= 2, Data, "a classifier needs at least two classes, not {classes}");
        ensure!(classes <= limits::CLASSES, TooLarge, "{classes} classes are past the limit of {}", limits::CLASSES);
        if let Some(row) = labels.iter().position(|&label| label >= classes) {
            let (label, last) = (labels[row], classes - 1);
            return Err(Error::Data(format!("the label of row {} is {label}, outside 0 to {last}", row + 1)));
        }
        Self::new(x.into(), Array1::from_iter(labels.iter().map(|&label| label as f32)).into(), classes)
    }

    fn new<A: Real, B: Real>(x: CowArray<'a, A, Ix2>, t: CowArray<'a, B, Ix1>, classes: usize) -> Result<Self> {
        ensure!(x.nrows() == t.len(), Data, "there are {} rows of inputs but {} targets", x.nrows(), t.len());
        ensure!(x.nrows() > 0, Data, "the data has no rows");
        ensure!(x.ncols() > 0, Data, "the data has no input columns");
        Ok(Self { x: Matrix::new(x)?, t: Matrix::new(t.insert_axis(Axis(1)))?, classes })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.x.rows()
    }

    /// The number of input columns.
    pub fn inputs(&self) -> usize {
        self.x.columns()
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The inputs in f64, copied unless they were given so.
    pub fn x(&self) -> CowArray<'_, f64, Ix2> {
        self.x.double()
    }

    /// The targets: with two classes the probability of class 1, and otherwise the class's number.
    pub fn targets(&self) -> CowArray<'_, f64, Ix1> {
        self.t.double().remove_axis(Axis(1))
    }

    /// A copy of these rows, in this order.
    pub fn select(&self, rows: &[usize]) -> Result<Dataset<'static>> {
        ensure!(!rows.is_empty(), Data, "no rows were selected");
        let past = rows.iter().find(|&&row| row >= self.rows());
        ensure!(past.is_none(), Data, "row index {} is past the {} rows", past.unwrap_or(&0), self.rows());
        Ok(Dataset { x: self.x.select(rows), t: self.t.select(rows), classes: self.classes })
    }

    /// The same targets, for other inputs of as many rows.
    pub(crate) fn with_inputs(&self, x: Matrix<'a>) -> Self {
        Self { x, t: self.t.clone(), classes: self.classes }
    }

    pub(crate) fn check_fits(&self, network: &Network) -> Result<()> {
        network.check_inputs(self.inputs())?;
        let (given, taken) = (self.classes, network.classes());
        ensure!(given == taken, Data, "the {network} network tells {taken} classes apart, but the data has {given}");
        ensure!(network.outputs() != 2, Options, "two classes take one logit, not the two of {network}");
        Ok(())
    }
}
