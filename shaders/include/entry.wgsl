// The logits of BATCH entries of `Entries` (src/backend/sweep.rs) on the rows of a sweep.

const UNIT_WIDTH = INPUTS + 2u;
const WIDTH = UNITS * UNIT_WIDTH + INPUTS + 1u;
const ROW_QUADS = (INPUTS + 5u) / 4u;
// Longer entries, and their rows, are read from memory at each use.
const IN_REGISTERS = WIDTH <= 32u;
const HELD = select(1u, WIDTH, IN_REGISTERS);
const HELD_QUADS = select(1u, ROW_QUADS, IN_REGISTERS);

// Each row is 1 - t, t and its inputs, padded to whole quads.
@group(1) @binding(0) var<storage, read> rows: array<vec4<f32>>;
// Parameter k of entry e is at k·entries + e.
@group(1) @binding(1) var<storage, read> parameters: array<f32>;

var<private> first_entry: u32;
var<private> held: array<array<f32, HELD>, BATCH>;
var<private> row_start: u32;
var<private> held_row: array<vec4<f32>, HELD_QUADS>;

// Entries past the last repeat it.
fn stored_parameter(entry: u32, k: u32) -> f32 {
    return parameters[k * call.p.entries + min(first_entry + entry, call.p.entries - 1u)];
}

fn choose_entries(first: u32) {
    first_entry = first;
    for (var entry = 0u; entry < BATCH; entry++) {
        for (var k = 0u; k < HELD; k++) {
            held[entry][k] = stored_parameter(entry, k);
        }
    }
}

// Returns the row's (1 - t, t).
fn choose_row(row: u32) -> vec2<f32> {
    row_start = row * ROW_QUADS;
    for (var quad = 0u; quad < HELD_QUADS; quad++) {
        held_row[quad] = rows[row_start + quad];
    }
    return held_row[0].xy;
}

fn parameter(entry: u32, k: u32) -> f32 {
    if IN_REGISTERS {
        return held[entry][k];
    }
    return stored_parameter(entry, k);
}

fn input(i: u32) -> f32 {
    let place = i + 2u;
    if IN_REGISTERS {
        return held_row[place / 4u][place % 4u];
    }
    return rows[row_start + place / 4u][place % 4u];
}

fn affine(entry: u32, first: u32) -> f32 {
    var sum = 0.0;
    for (var i = 0u; i < INPUTS; i++) {
        sum += parameter(entry, first + i) * input(i);
    }
    return sum + parameter(entry, first + INPUTS);
}

fn logit(entry: u32) -> f32 {
    var z = affine(entry, UNITS * UNIT_WIDTH);
    for (var unit = 0u; unit < UNITS; unit++) {
        let first = unit * UNIT_WIDTH;
        z += parameter(entry, first + INPUTS + 1u) * activate(affine(entry, first));
    }
    return z;
}
