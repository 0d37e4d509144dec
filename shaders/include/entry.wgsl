// The logit of one entry of `Entries` (src/backend/sweep.rs) on the rows of a sweep.

const UNIT_WIDTH = INPUTS + 2u;
const WIDTH = UNITS * UNIT_WIDTH + INPUTS + 1u;
const ROW_WIDTH = INPUTS + 2u;
// Longer entries are read from memory at each use.
const IN_REGISTERS = WIDTH <= 32u;
const HELD = select(1u, WIDTH, IN_REGISTERS);

// Each row is its inputs, 1 - t and t.
@group(1) @binding(0) var<storage, read> rows: array<f32>;
// Parameter k of entry e is at k·entries + e.
@group(1) @binding(1) var<storage, read> parameters: array<f32>;

var<private> entry: u32;
var<private> held: array<f32, HELD>;

fn choose_entry(chosen: u32) {
    entry = chosen;
    for (var k = 0u; k < HELD; k++) {
        held[k] = parameters[k * call.p.entries + entry];
    }
}

fn parameter(k: u32) -> f32 {
    if IN_REGISTERS {
        return held[k];
    }
    return parameters[k * call.p.entries + entry];
}

fn affine(first: u32, row: u32) -> f32 {
    var sum = 0.0;
    for (var i = 0u; i < INPUTS; i++) {
        sum += parameter(first + i) * rows[row * ROW_WIDTH + i];
    }
    return sum + parameter(first + INPUTS);
}

fn logit(row: u32) -> f32 {
    var z = affine(UNITS * UNIT_WIDTH, row);
    for (var unit = 0u; unit < UNITS; unit++) {
        let first = unit * UNIT_WIDTH;
        z += parameter(first + INPUTS + 1u) * activate(affine(first, row));
    }
    return z;
}

fn target_shares(row: u32) -> vec2<f32> {
    return vec2(rows[row * ROW_WIDTH + INPUTS], rows[row * ROW_WIDTH + INPUTS + 1u]);
}
