// The summed gradient of a small network over rows of a batch, by one workgroup, with a row per invocation at a time.

@group(1) @binding(4) var<storage, read> class_weights: array<f32>;

// Invocations that share the sum of one quad.
const PARTS = min(LANES / QUADS, 16u);

var<private> gradient: array<vec4<f32>, QUADS>;
// The spare column spreads the quads over memory banks.
var<workgroup> lane_gradients: array<array<vec4<f32>, LANES + 1u>, QUADS>;

fn add_gradient(k: u32, amount: f32) {
    gradient[k / 4u][k % 4u] += amount;
}

// Replaces the logits by the loss's derivatives.
fn output_slopes(t: f32, binary_weights: vec2<f32>) {
    if OUTPUTS == 1u {
        z[0] = binary_slope(z[0], binary_weights * vec2(1.0 - t, t));
        return;
    }
    softmax();
    let label = u32(t);
    var others = 0.0;
    for (var o = 0u; o < OUTPUTS; o++) {
        others += select(z[o], 0.0, o == label);
    }
    let factor = class_weights[label];
    for (var o = 0u; o < OUTPUTS; o++) {
        z[o] = factor * select(z[o], -others, o == label);
    }
}

fn backward() {
    var second_bar = array<f32, SECOND>();
    for (var o = 0u; o < OUTPUTS; o++) {
        add_gradient(LAST_BIAS + o, z[o]);
        for (var i = 0u; i < SECOND; i++) {
            add_gradient(LAST_MATRIX + o * SECOND + i, z[o] * second[i]);
            second_bar[i] += z[o] * weight(LAST_MATRIX + o * SECOND + i);
        }
    }
    var first_bar = array<f32, FIRST>();
    for (var o = 0u; o < SECOND; o++) {
        if HIDDEN >= 2u {
            let g_bar = second_bar[o] * slope(second[o]);
            add_gradient(SECOND_BIAS + o, g_bar);
            for (var i = 0u; i < FIRST; i++) {
                add_gradient(SECOND_MATRIX + o * FIRST + i, g_bar * first[i]);
                first_bar[i] += g_bar * weight(SECOND_MATRIX + o * FIRST + i);
            }
        } else {
            first_bar[o] = second_bar[o];
        }
    }
    if HIDDEN >= 1u {
        for (var o = 0u; o < FIRST; o++) {
            let g_bar = first_bar[o] * slope(first[o]);
            add_gradient(FIRST_BIAS + o, g_bar);
            for (var i = 0u; i < INPUTS; i++) {
                add_gradient(FIRST_MATRIX + o * INPUTS + i, g_bar * inputs[i]);
            }
        }
    }
}

// Invocation q receives quad q of the sum over positions `start..end`, added in a fixed order.
// All invocations must call it, and pass a barrier before they call it again.
fn sum_gradient(member: Member, batch: Batch, start: u32, end: u32, lane: u32) -> vec4<f32> {
    for (var q = 0u; q < QUADS; q++) {
        gradient[q] = vec4(0.0);
    }
    let binary_weights = vec2(class_weights[0], class_weights[1]);
    for (var position = start + lane; position < end; position += LANES) {
        let row = find_row(member, batch, position);
        if row != NONE {
            load_inputs(row);
            forward();
            output_slopes(targets[row], binary_weights);
            backward();
        }
    }
    for (var q = 0u; q < QUADS; q++) {
        lane_gradients[q][lane] = gradient[q];
    }
    workgroupBarrier();

    // Each invocation writes only a column that it alone has read.
    let quad = lane / PARTS;
    if quad < QUADS {
        var part = vec4(0.0);
        for (var column = lane % PARTS; column < LANES; column += PARTS) {
            part += lane_gradients[quad][column];
        }
        lane_gradients[quad][lane % PARTS] = part;
    }
    workgroupBarrier();

    var sum = vec4(0.0);
    if lane < QUADS {
        for (var column = 0u; column < PARTS; column++) {
            sum += lane_gradients[lane][column];
        }
    }
    return sum;
}
