// Reduces each row of a block's costs or, with BY_COLUMN, each column. PARTS invocations share a line.

struct Params {
    lines: u32,
    length: u32,
    // Of a row of `costs`.
    stride: u32,
}

// The logarithms of the prior of an entry along the line.
struct Prior {
    mass: Bits,
    peak: Bits,
}

// All in bits. The line's pairs weigh `mass · 2^scale`, without the prior of the line's own entry.
struct Line {
    scale: i32,
    mass: f32,
    least_cost: f32,
    least_penalised: f32,
}

@group(1) @binding(0) var<storage, read> costs: array<Bits>;
@group(1) @binding(1) var<storage, read> priors: array<Prior>;
@group(1) @binding(2) var<storage, read_write> lines: array<Line>;

const LINES = LANES / PARTS;

var<workgroup> parts: array<array<Line, PARTS>, LINES>;

fn merge(a: Line, b: Line) -> Line {
    let scale = max(a.scale, b.scale);
    let mass = a.mass * power_of_two(a.scale - scale) + b.mass * power_of_two(b.scale - scale);
    return Line(scale, mass, min(a.least_cost, b.least_cost), min(a.least_penalised, b.least_penalised));
}

fn rounded(value: Bits) -> f32 {
    return f32(value.x) + fraction_of(value);
}

fn run(group: u32, lane: u32) {
    // Neighbouring invocations read neighbouring costs either way.
    let by_column = BY_COLUMN != 0u;
    let slot = select(lane / PARTS, lane % LINES, by_column);
    let part = select(lane % PARTS, lane / LINES, by_column);
    let line = group * LINES + slot;

    var total = Line(-2 * MOST_BITS, 0.0, 1e30, 1e30);
    if line < call.p.lines {
        for (var k = part; k < call.p.length; k += PARTS) {
            let cost = costs[select(line * call.p.stride + k, k * call.p.stride + line, by_column)];
            let log_mass = priors[k].mass - cost;
            var pair = Line(log_mass.x, exp2(fraction_of(log_mass)), 0.0, 0.0);
            if !by_column {
                pair.least_cost = rounded(cost);
                pair.least_penalised = rounded(cost - priors[k].peak);
            }
            total = merge(total, pair);
        }
    }
    parts[slot][part] = total;
    workgroupBarrier();
    if part == 0u && line < call.p.lines {
        for (var other = 1u; other < PARTS; other++) {
            total = merge(total, parts[slot][other]);
        }
        lines[line] = total;
    }
}
