// Adds the losses of rows too extreme for the tables, an invocation per pair.

struct Params {
    a_entries: u32,
    b_entries: u32,
    stride: u32,
    rows: u32,
}

// Each row is (1 - t, t), the logits of a, and the logits of b; a logit is a high and a low part.
@group(1) @binding(0) var<storage, read> rows: array<vec2<f32>>;
@group(1) @binding(1) var<storage, read_write> costs: array<Bits>;

fn run(group: u32, lane: u32) {
    let pair = group * LANES + lane;
    let a = pair / call.p.stride;
    let b = pair % call.p.stride;
    if a >= call.p.a_entries || b >= call.p.b_entries {
        return;
    }
    var cost = costs[pair];
    for (var row = 0u; row < call.p.rows; row++) {
        let start = row * (1u + call.p.a_entries + call.p.b_entries);
        let parts = rows[start + 1u + a] + rows[start + 1u + call.p.a_entries + b];
        // The `min` keeps a compiler from regrouping the sum, in which the high parts must cancel first.
        let z = min(parts.x, 1e38) + parts.y;
        cost = add_costs(cost, to_bits(min(binary_loss(z, rows[start]) * LOG2_E, f32(MOST_BITS))));
    }
    costs[pair] = cost;
}
