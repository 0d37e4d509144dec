// Class probabilities from logits, a row per invocation. One logit gives two classes.

struct Params {
    // Of all members together.
    rows: u32,
    outputs: u32,
    stride: u32,
}

@group(1) @binding(0) var<storage, read> logits: array<f32>;
@group(1) @binding(1) var<storage, read_write> probabilities: array<f32>;

fn run(group: u32, lane: u32) {
    let row = group * LANES + lane;
    if row >= call.p.rows {
        return;
    }
    let start = row * call.p.stride;
    let classes = call.p.outputs;
    if classes == 1u {
        let y = both_sigmoids(logits[start]);
        probabilities[2u * row] = unless_overflowed(y.x, logits[start]);
        probabilities[2u * row + 1u] = y.y;
        return;
    }
    let softmax = softmax_without(start, classes, classes);
    for (var k = 0u; k < classes; k++) {
        let z = logits[start + k];
        probabilities[row * classes + k] = unless_overflowed(falloff(z - softmax.peak) / softmax.others, z);
    }
}
