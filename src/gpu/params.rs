//! The structs that the host and the kernels share. A test holds each to its WGSL twin, which documents the fields.

use bytemuck::{Pod, Zeroable};

pub type Words = [u32; 16];

/// The immediates of a dispatch.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Call {
    pub first_group: u32,
    pub two: u32,
    padding: [u32; 2],
    pub p: Words,
}

impl Call {
    pub fn new(first_group: usize, p: Words) -> Self {
        Self { first_group: first_group as u32, two: 2, padding: [0; 2], p }
    }
}

/// A line of a block's summary.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Line {
    pub scale: i32,
    pub mass: f32,
    pub least_cost: f32,
    pub least_penalised: f32,
}

/// A WGSL struct of 32-bit scalars. An `f64` here is an `f32` there, and the rest are `u32`.
pub trait Params {
    /// Each field's name and Rust type, in order.
    const FIELDS: &[(&str, &str)];

    /// The fields, and then zeros.
    fn words(&self) -> Words;

    /// Adds it to an array for a storage buffer.
    fn append_to(&self, array: &mut Vec<u32>) {
        array.extend_from_slice(&self.words()[..Self::FIELDS.len()]);
    }
}

macro_rules! word {
    (f64, $value:expr) => {
        ($value as f32).to_bits()
    };
    ($whole:ident, $value:expr) => {
        $value as u32
    };
}

macro_rules! params {
    ($($name:ident { $($field:ident: $kind:ident),+ })+) => {$(
        #[derive(Clone, Copy, Default)]
        pub struct $name {
            $(pub $field: $kind),+
        }

        impl Params for $name {
            const FIELDS: &[(&str, &str)] = &[$((stringify!($field), stringify!($kind))),+];

            fn words(&self) -> Words {
                let fields = [$(word!($kind, self.$field)),+];
                std::array::from_fn(|k| fields.get(k).copied().unwrap_or(0))
            }
        }
    )+};
}

params! {
    Gemm {
        m: usize, n: usize, k: usize, members: usize, splits: usize, k_per_split: usize,
        a_stride: usize, a_member: usize, b_offset: usize, b_stride: usize, b_member: usize,
        c_offset: usize, c_member: usize, bias_offset: usize, activated: usize
    }
    Logits { rows: usize, outputs: usize, stride: usize }
    Blend { rows: usize, classes: usize, members: usize, share: f64, earlier: f64 }
    Member { rate: f64, decay: f64, list: usize, count: usize, steps: u64, key: u32 }
    Batches {
        members: usize, step: u64, batch: usize, shuffle: bool,
        first_row: usize, rows: usize, first_listed: usize, listed: usize,
        first_position: usize, positions: usize, inputs: usize, splits: usize,
        steps: usize, first_pace: usize, momentum: f64
    }
    HeldLayer { inputs: usize, outputs: usize, matrix: usize, bias: usize, activated: usize, below: usize }
    Reduce { members: usize, quads: usize, splits: usize, parts: usize, adds: bool }
    Update {
        members: usize, quads: usize, matrix_quads: usize, splits: usize,
        step: u64, batch: usize, pace: f64, unbias: f64, momentum: f64
    }
    Direct { entries: usize, first_row: usize, end_row: usize, span: usize }
    Tabulate { entries: usize, stride: usize, is_b: bool, first_run: usize, end_run: usize, spans: usize }
    Multiply { a_quads: usize, b_quads: usize, first_run: usize, end_run: usize, spans: usize, adds: bool }
    Fold { pairs: usize, spans: usize }
    Wild { a_entries: usize, b_entries: usize, stride: usize, rows: usize }
    Summary { lines: usize, length: usize, stride: usize }
}

impl Member {
    pub const WORDS: usize = Self::FIELDS.len();
}
