// One row's loss, and its derivative by each logit. A kernel supplies `class_weights`, `logit_at` and `set_slope`.

// A negative target marks a row of padding. Each logit is read before its slope is set, so they may share a place.
fn score_row(row: u32, outputs: u32, t: f32) -> f32 {
    if t < 0.0 {
        for (var k = 0u; k < outputs; k++) {
            set_slope(row, k, 0.0);
        }
        return 0.0;
    }
    if outputs == 1u {
        let z = logit_at(row, 0u);
        let shares = vec2(1.0 - t, t);
        set_slope(row, 0u, binary_slope(z, shares * vec2(class_weights[0], class_weights[1])));
        return binary_loss(z, shares);
    }
    let label = u32(t);
    let softmax = softmax_without(row, outputs, label);
    let shortfall = softmax.peak - logit_at(row, label);
    let sum = softmax.others + falloff(shortfall);
    let factor = class_weights[label] / sum;
    for (var k = 0u; k < outputs; k++) {
        set_slope(row, k, factor * select(falloff(logit_at(row, k) - softmax.peak), -softmax.others, k == label));
    }
    let excess = select(sum - 1.0, softmax.others, shortfall == 0.0);
    return shortfall + select(log(sum), log1p_unit(excess), excess <= 1.0);
}
