// Class probabilities from logits, a row per invocation. One logit gives two classes.

struct Params {
    // Of all members together.
    rows: u32,
    outputs: u32,
    stride: u32,
}

@group(1) @binding(0) var<storage, read> logits: array<f32>;
@group(1) @binding(1) var<storage, read_write> probabilities: array<f32>;

fn logit_at(row: u32, k: u32) -> f32 {
    return logits[row * call.p.stride + k];
}

fn run(group: u32, lane: u32) {
    let row = group * LANES + lane;
    if row >= call.p.rows {
        return;
    }
    let classes = call.p.outputs;
    if classes == 1u {
        let z = logit_at(row, 0u);
        let y = both_sigmoids(z);
        probabilities[2u * row] = unless_overflowed(y.x, z);
        probabilities[2u * row + 1u] = y.y;
        return;
    }
    let softmax = softmax_without(row, classes, classes);
    for (var k = 0u; k < classes; k++) {
        let z = logit_at(row, k);
        probabilities[row * classes + k] = unless_overflowed(falloff(z - softmax.peak) / softmax.others, z);
    }
}
