// The loss's derivative by each logit, a row per invocation; with COST, also each workgroup's summed loss.

struct Params {
    // Of all members together.
    rows: u32,
    outputs: u32,
    stride: u32,
}

@group(1) @binding(0) var<storage, read> logits: array<f32>;
// A negative target marks a row of padding.
@group(1) @binding(1) var<storage, read> targets: array<f32>;
@group(1) @binding(2) var<storage, read> class_weights: array<f32>;
@group(1) @binding(3) var<storage, read_write> slopes: array<f32>;
@group(1) @binding(4) var<storage, read_write> losses: array<f32>;

var<workgroup> lane_losses: array<f32, LANES>;

// The columns that pad a row are never written, and stay zero.
fn score_row(row: u32) -> f32 {
    let start = row * call.p.stride;
    let t = targets[row];
    if t < 0.0 {
        for (var k = 0u; k < call.p.outputs; k++) {
            slopes[start + k] = 0.0;
        }
        return 0.0;
    }
    if call.p.outputs == 1u {
        let shares = vec2(1.0 - t, t);
        slopes[start] = binary_slope(logits[start], shares * vec2(class_weights[0], class_weights[1]));
        return binary_loss(logits[start], shares);
    }
    let label = u32(t);
    let softmax = softmax_without(start, call.p.outputs, label);
    let shortfall = softmax.peak - logits[start + label];
    let sum = softmax.others + falloff(shortfall);
    let factor = class_weights[label] / sum;
    for (var k = 0u; k < call.p.outputs; k++) {
        slopes[start + k] = factor * select(falloff(logits[start + k] - softmax.peak), -softmax.others, k == label);
    }
    let excess = select(sum - 1.0, softmax.others, shortfall == 0.0);
    return shortfall + select(log(sum), log1p_unit(excess), excess <= 1.0);
}

fn run(group: u32, lane: u32) {
    let row = group * LANES + lane;
    var loss = 0.0;
    if row < call.p.rows {
        loss = score_row(row);
    }
    if COST != 0u {
        lane_losses[lane] = loss;
        for (var half = LANES / 2u; half > 0u; half /= 2u) {
            workgroupBarrier();
            if lane < half {
                lane_losses[lane] += lane_losses[lane + half];
            }
        }
        if lane == 0u {
            losses[group] = lane_losses[0];
        }
    }
}
