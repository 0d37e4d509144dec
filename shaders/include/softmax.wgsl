// The normaliser of one row of the binding `logits`.

struct Softmax {
    peak: f32,
    // Σ exp(z - peak) over every class but one.
    others: f32,
}

fn softmax_without(row_start: u32, classes: u32, left_out: u32) -> Softmax {
    var peak = logits[row_start];
    for (var k = 1u; k < classes; k++) {
        peak = max(peak, logits[row_start + k]);
    }
    var others = 0.0;
    for (var k = 0u; k < classes; k++) {
        others += select(falloff(logits[row_start + k] - peak), 0.0, k == left_out);
    }
    return Softmax(peak, others);
}
