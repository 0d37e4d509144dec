// The normaliser of one row's logits, which a kernel supplies through `logit_at`.

struct Softmax {
    peak: f32,
    // Σ exp(z - peak) over every class but one.
    others: f32,
}

fn softmax_without(row: u32, classes: u32, left_out: u32) -> Softmax {
    var peak = logit_at(row, 0u);
    for (var k = 1u; k < classes; k++) {
        peak = max(peak, logit_at(row, k));
    }
    var others = 0.0;
    for (var k = 0u; k < classes; k++) {
        others += select(falloff(logit_at(row, k) - peak), 0.0, k == left_out);
    }
    return Softmax(peak, others);
}
