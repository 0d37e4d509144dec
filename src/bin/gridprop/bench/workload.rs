//! The workloads, which `benches/peers.py` repeats for other tools, and the smaller sizes of each.

use gridprop::{Network, Optimizer};

/// The rows under a grid.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// Normal inputs, labelled by a random network.
    Taught,
    /// The rings, standardised as `posterior` does.
    Rings,
    /// Normal inputs and random labels, on which no part of a grid is negligible.
    Noise,
}

/// The exact posterior of the skip network (`hidden` is 0) or of a tanh network of two inputs.
#[derive(Clone, Copy, PartialEq)]
pub struct Sweep {
    pub hidden: usize,
    /// Each weight takes this many values, evenly from `-reach` to `reach`.
    pub values: usize,
    pub reach: f64,
    pub rows: usize,
    pub source: Rows,
}

/// Epochs of a tanh network, with batches in the rows' order.
#[derive(Clone, Copy, PartialEq)]
pub struct Train {
    pub widths: &'static [usize],
    pub rows: usize,
    pub batch: usize,
    pub epochs: usize,
    pub optimizer: Optimizer,
    pub members: usize,
}

/// Class probabilities, averaged over the members, for `rows` rows in each of `calls` calls.
#[derive(Clone, Copy, PartialEq)]
pub struct Predict {
    pub widths: &'static [usize],
    pub rows: usize,
    pub calls: usize,
    pub members: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Sweep(Sweep),
    Train(Train),
    Predict(Predict),
}

const TINY: &[usize] = &[2, 3, 1];
const TABLE: &[usize] = &[32, 64, 64, 1];
const WIDE: &[usize] = &[784, 256, 256, 10];

const fn grid(hidden: usize, values: usize, rows: usize) -> Workload {
    Workload::Sweep(Sweep { hidden, values, reach: 1.0, rows, source: Rows::Taught })
}

const fn headline(source: Rows) -> Workload {
    Workload::Sweep(Sweep { hidden: 3, values: 9, reach: 4.0, rows: 100, source })
}

const fn descend(rows: usize, epochs: usize, members: usize) -> Workload {
    Workload::Train(Train { widths: TINY, rows, batch: rows, epochs, optimizer: Optimizer::SGD, members })
}

const fn adam(widths: &'static [usize], rows: usize, batch: usize, epochs: usize) -> Workload {
    Workload::Train(Train { widths, rows, batch, epochs, optimizer: Optimizer::Adam, members: 1 })
}

const fn predict(widths: &'static [usize], calls: usize, members: usize) -> Workload {
    Workload::Predict(Predict { widths, rows: 1_000_000 / calls, calls, members })
}

pub const USUAL: [(&str, Workload); 13] = [
    ("grid-6561", grid(0, 9, 32)),
    ("grid-long", grid(0, 9, 10_000)),
    ("grid-fine", grid(0, 33, 400)),
    ("grid-2-2-1", grid(2, 5, 200)),
    ("train-tiny", descend(400, 2000, 1)),
    ("train-tall", descend(1_000_000, 10, 1)),
    ("train-ensemble", descend(400, 100, 256)),
    ("train-table", adam(TABLE, 102_400, 256, 2)),
    ("train-wide", adam(WIDE, 20_480, 512, 1)),
    ("predict-tiny", predict(TINY, 1, 1)),
    ("predict-ensemble", predict(TINY, 1, 256)),
    ("predict-table", predict(TABLE, 1, 1)),
    // At once these rows would take 3 GB.
    ("predict-wide", predict(WIDE, 20, 1)),
];

/// These run only when named.
pub const LONG: [(&str, Workload); 4] = [
    ("grid-fine-129", grid(0, 129, 400)),
    ("grid-2-2-1-9", grid(2, 9, 200)),
    ("grid-2-3-1", headline(Rows::Rings)),
    ("grid-2-3-1-noise", headline(Rows::Noise)),
];

impl Sweep {
    pub fn network(&self) -> gridprop::Result<Network> {
        if self.hidden == 0 { Ok(Network::skip()) } else { Network::new(&[2, self.hidden, 1]) }
    }

    fn points(&self) -> f64 {
        (self.values as f64).powi(if self.hidden == 0 { 4 } else { 4 * self.hidden as i32 + 1 })
    }

    /// Fewer values, or else fewer rows. The count stays odd, so that the grid keeps its zero and its symmetries.
    fn smaller(self) -> Option<Self> {
        if self.values > if self.hidden == 0 { 9 } else { 3 } {
            return Some(Self { values: (self.values * 4 / 5 - 1) | 1, ..self });
        }
        (self.rows > 1).then_some(Self { rows: self.rows / 2, ..self })
    }
}

impl Train {
    /// Less of what changes the rate least: epochs, then batches, then members, then the batch.
    fn smaller(self) -> Option<Self> {
        let batches = self.rows / self.batch;
        match self {
            Self { epochs: 4.., .. } => Some(Self { epochs: self.epochs / 2, ..self }),
            Self { epochs: 2.., .. } if batches > 1 => Some(Self { epochs: 1, ..self }),
            _ if batches >= 4 => Some(Self { rows: batches / 2 * self.batch, ..self }),
            Self { members: 4.., .. } => Some(Self { members: self.members / 2, ..self }),
            Self { batch: 1000.., .. } => Some(Self { rows: self.rows / 2, batch: self.batch / 2, ..self }),
            _ => None,
        }
    }
}

impl Predict {
    fn smaller(self) -> Option<Self> {
        match self {
            Self { calls: 2.., .. } => Some(Self { calls: self.calls / 2, ..self }),
            Self { rows: 200.., .. } => Some(Self { rows: self.rows / 2, ..self }),
            _ => None,
        }
    }
}

impl Workload {
    /// What a rate counts: points times rows, or rows times epochs times members.
    pub fn work(&self) -> f64 {
        match self {
            Self::Sweep(sweep) => sweep.points() * sweep.rows as f64,
            Self::Train(train) => (train.rows * train.epochs * train.members) as f64,
            Self::Predict(predict) => (predict.rows * predict.calls * predict.members) as f64,
        }
    }

    pub fn unit(&self) -> &'static str {
        if matches!(self, Self::Sweep(_)) { "evaluations/s" } else { "rows/s" }
    }

    /// This size, then ever smaller ones.
    pub fn sizes(self) -> Vec<Self> {
        let smaller = |size: &Self| match size {
            Self::Sweep(sweep) => sweep.smaller().map(Self::Sweep),
            Self::Train(train) => train.smaller().map(Self::Train),
            Self::Predict(predict) => predict.smaller().map(Self::Predict),
        };
        std::iter::successors(Some(self), smaller).collect()
    }

    /// The largest size that the reference backend runs in about a tenth of a second.
    pub fn checked_size(self) -> Self {
        let nanoseconds = |widths: &[usize]| -> f64 {
            widths.windows(2).map(|pair| 0.1 * (pair[0] * pair[1]) as f64 + 25.0 * pair[1] as f64).sum()
        };
        let is_quick = |size: &Self| {
            let each = match size {
                Self::Sweep(sweep) => [40.0, 30.0, 15.0, 4.0][sweep.hidden],
                Self::Train(train) => 3.0 * nanoseconds(train.widths),
                Self::Predict(predict) => nanoseconds(predict.widths),
            };
            size.work() * each <= 1.5e8
        };
        let sizes = self.sizes();
        sizes.iter().copied().find(is_quick).unwrap_or(sizes[sizes.len() - 1])
    }

    /// How it falls short of `full`, as in `250 epochs`.
    pub fn shortfall(&self, full: &Self) -> Option<String> {
        let extents = |size: &Self| match *size {
            Self::Sweep(sweep) => vec![(sweep.values, "value"), (sweep.rows, "row")],
            Self::Train(train) => vec![(train.epochs, "epoch"), (train.rows, "row"), (train.members, "member")],
            Self::Predict(predict) => vec![(predict.rows * predict.calls, "row")],
        };
        let changed = extents(self).into_iter().zip(extents(full)).filter(|(own, full)| own != full);
        let describe = |((count, noun), _)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        (self != full).then(|| changed.map(describe).collect::<Vec<_>>().join(", "))
    }
}
