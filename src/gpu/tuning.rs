//! What differs from adapter to adapter: limits, budgets and tile shapes. Sizes count 32-bit words.

use super::AdapterKind;

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Whether small networks stay on chip, or go through the GEMM kernels like the rest.
    pub fused: bool,
    /// Whether to use the workgroup sizes and tiles that suit hardware. Software drivers want others.
    pub hardware_shapes: bool,
    /// Invocations that keep the device busy.
    pub busy: usize,
    /// The largest buffer.
    pub binding: usize,
    /// What a buffer of intermediates should stay within; at most `binding`.
    pub scratch: usize,
    /// Workgroup memory.
    pub shared: usize,
    /// Workgroups in a dispatch.
    pub groups: usize,
    /// Loop iterations of one invocation, counting even loops that a driver is likely to unroll.
    pub turns: usize,
    /// Operations in a submission.
    pub submission: usize,
}

/// Mesa's software driver stops looping after 65,535 iterations in all.
const SOFTWARE_TURNS: usize = 50_000;
/// Some milliseconds of a lone invocation.
const HARDWARE_TURNS: usize = 250_000;

impl Tuning {
    pub fn new(kind: AdapterKind, limits: &wgpu::Limits) -> Self {
        // A submission takes the slowest GPU of each kind about 100 ms; watchdogs allow 640 ms and more.
        let (scratch, turns, submission) = match kind {
            AdapterKind::Discrete => (32 << 20, HARDWARE_TURNS, 20_000_000_000u64),
            AdapterKind::Integrated | AdapterKind::Other => (8 << 20, HARDWARE_TURNS, 4_000_000_000),
            AdapterKind::Software => (2 << 20, SOFTWARE_TURNS, 1_000_000_000),
        };
        // Kernels work out byte offsets in 32 bits.
        let binding = (limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 30) / 4) as usize;
        let limited = Self {
            fused: true,
            hardware_shapes: false,
            busy: 0,
            binding,
            scratch: binding.min(scratch),
            shared: limits.max_compute_workgroup_storage_size as usize / 4,
            groups: limits.max_compute_workgroups_per_dimension as usize,
            turns,
            submission: usize::try_from(submission).unwrap_or(usize::MAX / 2),
        };
        limited.with_shapes(kind != AdapterKind::Software)
    }

    pub fn with_shapes(self, hardware_shapes: bool) -> Self {
        Self { hardware_shapes, busy: if hardware_shapes { 1 << 16 } else { 1 << 10 }, ..self }
    }

    /// Invocations in a workgroup, for kernels that have no reason to differ.
    pub fn lanes(&self) -> usize {
        if self.hardware_shapes { 256 } else { 64 }
    }

    /// The tile for `copies` products of `m` × `n` blocks each.
    pub fn tile(&self, m: usize, n: usize, copies: usize) -> Tile {
        if !self.hardware_shapes {
            // Loads cost far more than arithmetic, so tiles are large wherever that repays compiling them.
            let side = if m.min(n) >= 12 { 4 } else { 2 };
            return Tile::direct(m.min(side), n.min(side), 8);
        }
        let fits = |tile: &&Tile| m.min(n) > tile.side * tile.m / 2;
        let busy = |tile: &&Tile| copies * tile.invocations(m, n) >= self.busy;
        let fitting = || Tile::STAGED.iter().filter(fits);
        fitting().find(busy).or(fitting().next_back()).copied().unwrap_or(Tile::direct(1, 1, 64))
    }

    /// The tile for a block whose side `b` has this many quads.
    pub fn grid_tile(&self, b_quads: usize) -> GridTile {
        match self.hardware_shapes {
            true => GridTile { a: 2, b: b_quads.min(2), band: 4, tabulated: 2, shortest_span: 64, lanes: 64 },
            false => GridTile { a: 4, b: b_quads.min(3), band: 1, tabulated: 4, shortest_span: 400, lanes: 8 },
        }
    }
}

/// The shape of a GEMM kernel, in blocks of 4×4. See shaders/include/gemm.wgsl.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    /// The blocks of one invocation.
    pub m: usize,
    pub n: usize,
    /// Invocations along each side of a workgroup that shares its operands; 1 if none are shared.
    pub side: usize,
    /// Blocks of K that are shared at a time.
    pub depth: usize,
    pub lanes: usize,
}

impl Tile {
    /// Workgroups of 128², 64² and 32² results. None needs over 16 KiB of workgroup memory, which every GPU has.
    pub const STAGED: [Self; 3] = [
        Self { m: 2, n: 2, side: 16, depth: 4, lanes: 256 },
        Self { m: 1, n: 1, side: 16, depth: 8, lanes: 256 },
        Self { m: 1, n: 1, side: 8, depth: 8, lanes: 64 },
    ];

    const fn direct(m: usize, n: usize, lanes: usize) -> Self {
        Self { m, n, side: 1, depth: 1, lanes }
    }

    /// For one product of `m` × `n` blocks.
    pub fn invocations(&self, m: usize, n: usize) -> usize {
        m.div_ceil(self.side * self.m) * n.div_ceil(self.side * self.n) * self.side * self.side
    }
}

/// The shape of the factored grid kernels.
#[derive(Clone, Copy, Debug)]
pub struct GridTile {
    /// The quads of each side that one invocation multiplies.
    pub a: usize,
    pub b: usize,
    /// Tiles of side `a` that neighbouring invocations take.
    pub band: usize,
    /// The entries that one invocation tabulates: 2 or 4.
    pub tabulated: usize,
    /// Fewer rows do not repay writing out a tile's partial costs.
    pub shortest_span: usize,
    pub lanes: usize,
}

impl GridTile {
    pub fn invocations(&self, a_quads: usize, b_quads: usize) -> usize {
        a_quads.div_ceil(self.a).next_multiple_of(self.band) * b_quads.div_ceil(self.b)
    }

    /// Loop iterations of the product on one row, if no loop is unrolled.
    pub fn turns(&self) -> usize {
        4 * self.a * (self.b + 2) + self.a + self.b + 4
    }
}
