// A network's gradient over ROWS rows of a batch, by one workgroup whose activations never leave the chip.
//
// It stands in for a dispatch per GEMM where those would be too small to repay their cost. Weights lie as they do for
// the GEMM kernels. Every barrier is outside the loops over items, in loops whose bounds are constants.

// Widths and places count quads.
struct Layer {
    inputs: u32,
    outputs: u32,
    matrix: u32,
    bias: u32,
    // Units from this one on are linear.
    activated: u32,
    // Where its inputs start in `held`; its outputs follow them.
    below: u32,
}

@group(1) @binding(4) var<storage, read> class_weights: array<f32>;
@group(1) @binding(5) var<storage, read> weights: array<vec4<f32>>;
// Members × splits × quads, for `update`.
@group(1) @binding(6) var<storage, read_write> partials: array<vec4<f32>>;
@group(1) @binding(7) var<storage, read> layers: array<Layer>;

// The inputs and each layer's H. On the way back, each Ḡ replaces its H.
var<workgroup> held: array<array<vec4<f32>, ROWS>, HELD>;

const LOGITS = HELD - (OUTPUTS + 3u) / 4u;

fn logit_at(row: u32, k: u32) -> f32 {
    return held[LOGITS + k / 4u][row][k % 4u];
}

fn set_slope(row: u32, k: u32, value: f32) {
    held[LOGITS + k / 4u][row][k % 4u] = value;
}

// The weights from one quad of inputs to one quad of outputs; element [i] belongs to output i.
fn weight_block(own: u32, layer: Layer, output: u32, input: u32) -> mat4x4<f32> {
    let at = own + layer.matrix + 4u * output * layer.inputs + input;
    let stride = layer.inputs;
    return mat4x4(weights[at], weights[at + stride], weights[at + 2u * stride], weights[at + 3u * stride]);
}

fn forward(own: u32, layer: Layer, row: u32, output: u32) {
    var g = vec4(0.0);
    for (var input = 0u; input < layer.inputs; input++) {
        g += held[layer.below + input][row] * weight_block(own, layer, output, input);
    }
    g += weights[own + layer.bias + output];
    held[layer.below + layer.inputs + output][row] = select(g, hidden_values(g), columns_below(output, layer.activated));
}

// Padding needs no care: the weights from it are zero.
fn backward(own: u32, layer: Layer, row: u32, input: u32) {
    var values_bar = vec4(0.0);
    for (var output = 0u; output < layer.outputs; output++) {
        values_bar += weight_block(own, layer, output, input) * held[layer.below + layer.inputs + output][row];
    }
    held[layer.below + input][row] = values_bar * slopes_of(held[layer.below + input][row]);
}

fn weight_gradient(own: u32, layer: Layer, output: u32, input: u32) {
    var block = mat4x4<f32>();
    var bias = vec4(0.0);
    for (var row = 0u; row < ROWS; row++) {
        let g_bar = held[layer.below + layer.inputs + output][row];
        let h = held[layer.below + input][row];
        block += mat4x4(g_bar.x * h, g_bar.y * h, g_bar.z * h, g_bar.w * h);
        bias += g_bar;
    }
    for (var r = 0u; r < 4u; r++) {
        partials[own + layer.matrix + (4u * output + r) * layer.inputs + input] = block[r];
    }
    if input == 0u {
        partials[own + layer.bias + output] = bias;
    }
}

fn run(group: u32, lane: u32) {
    let index = group / call.p.splits;
    let member = members[index];
    let batch = batch_of(member, call.p.step);
    let row = lane % ROWS;
    let position = call.p.first_position + group % call.p.splits * ROWS + row;
    var found = NONE;
    var t = -1.0;
    if position < batch.rows {
        found = find_row(member, batch, position);
    }
    if found != NONE {
        t = targets[found];
    }
    for (var input = lane / ROWS; input < layers[0].inputs; input += LANES / ROWS) {
        held[input][row] = input_quad(found, input);
    }
    workgroupBarrier();

    for (var depth = 0u; depth < LAYERS; depth++) {
        let layer = layers[depth];
        for (var output = lane / ROWS; output < layer.outputs; output += LANES / ROWS) {
            forward(index * QUADS, layer, row, output);
        }
        workgroupBarrier();
    }
    if lane < ROWS {
        score_row(row, OUTPUTS, t);
    }
    for (var above = LAYERS; above > 0u; above--) {
        let layer = layers[above - 1u];
        workgroupBarrier();
        for (var block = lane; block < layer.outputs * layer.inputs; block += LANES) {
            weight_gradient(group * QUADS, layer, block / layer.inputs, block % layer.inputs);
        }
        // All have read the H that `backward` overwrites.
        workgroupBarrier();
        for (var input = lane / ROWS; input < select(0u, layer.inputs, above > 1u); input += LANES / ROWS) {
            backward(index * QUADS, layer, row, input);
        }
    }
}
