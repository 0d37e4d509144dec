//! The largest jobs accepted. Anything past these is refused at once with [`Error::TooLarge`](crate::Error).

/// Rows in a dataset; kernels number rows in 32 bits.
pub const ROWS: usize = 2_000_000_000;
/// Inputs of a network, and units in any one layer.
pub const WIDTH: usize = 100_000;
/// Layers of a network.
pub const LAYERS: usize = 64;
/// Classes of a target.
pub const CLASSES: usize = 10_000;
/// Weights of a network, and of all members of one training job together.
pub const WEIGHTS: usize = 1 << 26;
/// Magnitude of an input, so that its products stay finite in f32.
pub const MAGNITUDE: f64 = 1e30;
/// Values that one weight of a grid takes.
pub const GRID_VALUES: usize = 100_001;
/// Weights of a network that has a grid.
pub const GRID_WEIGHTS: usize = 256;
/// Numbers in the draws from a posterior: draws times weights.
pub const DRAWN_VALUES: usize = 1 << 25;
/// Points of a grid whose every cost the command line writes to a file: 32 GiB of them.
pub const SAVED_COSTS: u64 = 1 << 32;
/// Rows of a generated example.
pub const GENERATED_ROWS: usize = 50_000_000;
/// How far training may move a weight. Past it, training has diverged.
pub const WEIGHT_CHANGE: f64 = 1e8;
/// Columns of a table.
pub const COLUMNS: usize = 100_000;
/// Bytes in one cell of a table.
pub const CELL_BYTES: usize = 1 << 20;
/// Bytes in one row of a table.
pub const ROW_BYTES: usize = 1 << 24;
/// Categories of one column that get an input; the rarest of any more share none.
pub const CATEGORIES: usize = 256;
