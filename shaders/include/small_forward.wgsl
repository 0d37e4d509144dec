// The forward pass of a network that fits an invocation's registers: up to two hidden layers, and the logits.
//
// A hidden layer that is absent passes its inputs on, and has their width. Each loop runs over a whole local array
// of constant length, which is what makes Mesa unroll it. The matrices come first in `w`, and then the biases.

const FIRST_MATRIX = 0u;
const SECOND_MATRIX = select(0u, FIRST * INPUTS, HIDDEN >= 1u);
const LAST_MATRIX = SECOND_MATRIX + select(0u, SECOND * FIRST, HIDDEN >= 2u);
const FIRST_BIAS = 4u * MATRIX_QUADS;
const SECOND_BIAS = FIRST_BIAS + select(0u, FIRST, HIDDEN >= 1u);
const LAST_BIAS = SECOND_BIAS + select(0u, SECOND, HIDDEN >= 2u);
const CLASSES = max(OUTPUTS, 2u);

var<private> w: array<vec4<f32>, QUADS>;
var<private> inputs: array<f32, INPUTS>;
var<private> first: array<f32, FIRST>;
var<private> second: array<f32, SECOND>;
var<private> z: array<f32, OUTPUTS>;

fn weight(k: u32) -> f32 {
    return w[k / 4u][k % 4u];
}

fn load_inputs(row: u32) {
    for (var i = 0u; i < INPUTS; i++) {
        inputs[i] = x[row * INPUTS + i];
    }
}

fn forward() {
    for (var o = 0u; o < FIRST; o++) {
        if HIDDEN >= 1u {
            var g = weight(FIRST_BIAS + o);
            for (var i = 0u; i < INPUTS; i++) {
                g += weight(FIRST_MATRIX + o * INPUTS + i) * inputs[i];
            }
            first[o] = select(g, hidden_value(g), o < FIRST_ACTIVATED);
        } else {
            first[o] = inputs[o];
        }
    }
    for (var o = 0u; o < SECOND; o++) {
        if HIDDEN >= 2u {
            var g = weight(SECOND_BIAS + o);
            for (var i = 0u; i < FIRST; i++) {
                g += weight(SECOND_MATRIX + o * FIRST + i) * first[i];
            }
            second[o] = hidden_value(g);
        } else {
            second[o] = first[o];
        }
    }
    for (var o = 0u; o < OUTPUTS; o++) {
        var g = weight(LAST_BIAS + o);
        for (var i = 0u; i < SECOND; i++) {
            g += weight(LAST_MATRIX + o * SECOND + i) * second[i];
        }
        z[o] = g;
    }
}

// Replaces the logits by their softmax.
fn softmax() {
    var peak = z[0];
    for (var o = 0u; o < OUTPUTS; o++) {
        peak = max(peak, z[o]);
    }
    var sum = 0.0;
    for (var o = 0u; o < OUTPUTS; o++) {
        z[o] = unless_overflowed(falloff(z[o] - peak), z[o]);
        sum += z[o];
    }
    for (var o = 0u; o < OUTPUTS; o++) {
        z[o] /= sum;
    }
}
