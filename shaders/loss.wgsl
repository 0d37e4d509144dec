// The loss's derivative by each logit, a row per invocation; with COST, also each workgroup's summed loss.

struct Params {
    // Of all members together.
    rows: u32,
    outputs: u32,
    stride: u32,
}

@group(1) @binding(0) var<storage, read> logits: array<f32>;
@group(1) @binding(1) var<storage, read> targets: array<f32>;
@group(1) @binding(2) var<storage, read> class_weights: array<f32>;
@group(1) @binding(3) var<storage, read_write> slopes: array<f32>;
@group(1) @binding(4) var<storage, read_write> losses: array<f32>;

var<workgroup> lane_losses: array<f32, LANES>;

fn logit_at(row: u32, k: u32) -> f32 {
    return logits[row * call.p.stride + k];
}

// The columns that pad a row are never written, and stay zero.
fn set_slope(row: u32, k: u32, value: f32) {
    slopes[row * call.p.stride + k] = value;
}

fn run(group: u32, lane: u32) {
    let row = group * LANES + lane;
    var loss = 0.0;
    if row < call.p.rows {
        loss = score_row(row, call.p.outputs, targets[row]);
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
