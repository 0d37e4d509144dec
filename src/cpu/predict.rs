//! Forward passes of many members over many rows.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{Array2, Array3, ArrayView2};

use super::block::{Block, unwatched};
use super::buffer::{unwritten, zeros};
use super::examples::Inputs;
use super::layout::Layout;
use super::shards::{THREAD_SECONDS, threads_for};
use super::team;
use crate::backend::{Mixture, Prediction};
use crate::dataset::Matrix;
use crate::error::Result;
use crate::network::Network;
use crate::pieces::pieces;
use crate::simd::{LANES, with_simd};

/// With fewer blocks of rows than this, the members are divided among tasks too.
const ENOUGH_TASKS: usize = 32;

/// Members' weights and rows, as the kernels read them.
struct Forward {
    layout: Layout,
    weights: Vec<f32>,
    /// Rows in a task: whole blocks.
    task_rows: usize,
    seconds: f64,
    /// Whether it has met an input that is out of range.
    suspicious: AtomicBool,
}

impl Forward {
    fn new(network: &Network, weights: ArrayView2<f64>, rows: usize) -> Self {
        let layout = Layout::forward(network, rows);
        let mut packed = vec![0.0; weights.nrows() * layout.size];
        packed.chunks_exact_mut(layout.size).zip(weights.rows()).for_each(|(packed, w)| layout.pack(w, packed));
        let row_seconds = weights.nrows() as f64 * network.forward_seconds();
        let task_rows = ((THREAD_SECONDS / row_seconds) as usize + 1).next_multiple_of(layout.block_rows);
        let seconds = rows.next_multiple_of(LANES) as f64 * row_seconds;
        Self { layout, weights: packed, task_rows, seconds, suspicious: AtomicBool::new(false) }
    }

    fn member(&self, member: usize) -> &[f32] {
        &self.weights[member * self.layout.size..][..self.layout.size]
    }

    /// Calls `work` for each block of each task, which is a run of rows and their part of the results.
    fn run<T: Send>(
        &self,
        x: &Inputs,
        tasks: impl Iterator<Item = (Range<usize>, T)> + Send,
        work: impl Fn(&mut Block, &mut T, Range<usize>) + Sync,
    ) {
        let tools = || Block::new(&self.layout);
        team::share(threads_for(self.seconds, usize::MAX), tasks, tools, |block, (rows, mut results)| {
            for part in pieces(0..rows.len(), self.layout.block_rows) {
                block.load_inputs(x, rows.start + part.start..rows.start + part.end);
                if !block.is_in_range() {
                    self.suspicious.store(true, Relaxed);
                }
                work(block, &mut results, part);
            }
        });
    }
}

pub fn logits(network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Array3<f64> {
    let (rows, outputs, forward) = (x.rows(), network.outputs(), Forward::new(network, weights, x.rows()));
    let mut logits = zeros(weights.nrows() * rows * outputs);
    let tasks = logits.chunks_mut(rows * outputs).enumerate().flat_map(|(member, logits)| {
        let parts = logits.chunks_mut(forward.task_rows * outputs).map(move |logits| (member, logits));
        pieces(0..rows, forward.task_rows).zip(parts)
    });
    forward.run(&Inputs::in_place(x), tasks, |block, (member, logits), part| {
        block.forward(forward.member(*member), unwatched);
        logits[part.start * outputs..].iter_mut().zip(block.by_rows(outputs)).for_each(|(z, &own)| *z = own.into());
    });
    Array3::from_shape_vec((weights.nrows(), rows, outputs), logits).expect("a logit per member, row and output")
}

pub fn predict(mixture: &Mixture, matrix: &Matrix, spread: bool) -> Result<Prediction> {
    let (rows, classes) = (matrix.rows(), mixture.network.classes());
    let (forward, x) = (Forward::new(mixture.network, mixture.weights, rows), Inputs::in_place(matrix));
    let (mut means, mut spreads) = (unwritten(rows * classes), unwritten(if spread { rows * classes } else { 0 }));
    let (members, task_rows) = (mixture.shares.len(), forward.task_rows);
    let add_members = |block: &mut Block, members: Range<usize>| {
        let mut moments = Moments::zeros(classes, block.width(), spread);
        for member in members {
            block.forward(forward.member(member), unwatched);
            moments.add(block.probabilities(), mixture.shares[member]);
        }
        moments
    };
    let groups =
        (ENOUGH_TASKS / rows.div_ceil(task_rows)).min((forward.seconds / THREAD_SECONDS) as usize).min(members);
    if groups > 1 {
        // Each group of members leaves its sums for each block, and they are added in order.
        let mut sums: Vec<Vec<Moments>> = Vec::new();
        let groups: Vec<_> = pieces(0..members, members.div_ceil(groups)).collect();
        sums.resize_with(groups.len() * rows.div_ceil(task_rows), Vec::new);
        let tasks = pieces(0..rows, task_rows).flat_map(|rows| groups.iter().map(move |group| (rows.clone(), group)));
        let tasks = tasks.zip(&mut sums).map(|((rows, group), sums)| (rows, (group, sums)));
        forward.run(&x, tasks, |block, (group, sums), _| sums.push(add_members(block, group.clone())));
        let blocks = sums.chunks(groups.len()).flat_map(|task| (0..task[0].len()).map(move |block| (task, block)));
        for (part, (task, block)) in pieces(0..rows, forward.layout.block_rows).zip(blocks) {
            let total = task[1..].iter().fold(task[0][block].clone(), |total, group| total.merged(&group[block]));
            total.write(part, &mut means, &mut spreads);
        }
    } else {
        let spreads = spreads.chunks_mut(task_rows * classes).chain(std::iter::repeat_with(Default::default));
        let tasks = pieces(0..rows, task_rows).zip(means.chunks_mut(task_rows * classes).zip(spreads));
        forward.run(&x, tasks, |block, (means, spreads), part| {
            if members > 1 || spread {
                return add_members(block, 0..members).write(part, means, spreads);
            }
            block.forward(forward.member(0), unwatched);
            block.probabilities();
            let means = means[part.start * classes..].iter_mut().zip(block.by_rows(classes));
            with_simd!(_simd => means.for_each(|(mean, &p)| _ = mean.write(p)));
        });
    }
    if forward.suspicious.into_inner() {
        matrix.check()?;
    }
    let table = |values| {
        let table = Array2::from_shape_vec((rows, classes), values).expect("a value per row and class");
        // SAFETY: either way the blocks cover every row, and each has written every class of its rows.
        unsafe { table.assume_init() }
    };
    Ok(Prediction { probabilities: table(means), spread: spread.then(|| table(spreads)) })
}

/// Sums over members of a block's probabilities and, if a spread is wanted, their squares. A line per class.
#[derive(Clone)]
struct Moments {
    classes: usize,
    width: usize,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    fn zeros(classes: usize, width: usize, spread: bool) -> Self {
        let count = classes * width;
        Self { classes, width, means: vec![0.0; count], squares: vec![0.0; if spread { count } else { 0 }] }
    }

    fn add(&mut self, probabilities: &[f32], share: f64) {
        with_simd!(_simd => {
            for (mean, &p) in self.means.iter_mut().zip(probabilities) {
                *mean += share * f64::from(p);
            }
            for (square, &p) in self.squares.iter_mut().zip(probabilities) {
                *square += share * f64::from(p) * f64::from(p);
            }
        });
    }

    fn merged(mut self, other: &Self) -> Self {
        let sums = self.means.iter_mut().chain(&mut self.squares);
        sums.zip(other.means.iter().chain(&other.squares)).for_each(|(sum, other)| *sum += other);
        self
    }

    /// Fills in these rows of the results, which hold a value per class.
    fn write(&self, rows: Range<usize>, means: &mut [MaybeUninit<f32>], spreads: &mut [MaybeUninit<f32>]) {
        let own = rows.start * self.classes..rows.end * self.classes;
        for (class, line) in self.means.chunks_exact(self.width).enumerate() {
            let results = means[own.clone()].chunks_exact_mut(self.classes);
            results.zip(line).for_each(|(results, &mean)| _ = results[class].write(mean as f32));
        }
        let lines = self.means.chunks_exact(self.width).zip(self.squares.chunks_exact(self.width));
        for (class, (line, squares)) in lines.enumerate() {
            for ((results, mean), square) in spreads[own.clone()].chunks_exact_mut(self.classes).zip(line).zip(squares)
            {
                results[class].write(((square - mean * mean).max(0.0) as f32).sqrt());
            }
        }
    }
}
