// One layer back: the Ḡ of the layer below is (Ḡ·W) ⊙ slope(H).

@group(1) @binding(0) var<storage, read> a: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read> b: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read> values: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read_write> slopes: array<vec4<f32>>;

const A_ALONG_K = true;
const B_ALONG_K = false;

fn store(at: u32, member: u32, n: u32, values_bar: Block) {
    for (var r = 0u; r < 4u; r++) {
        let factors = slopes_of(values[at + r * call.p.n]);
        slopes[at + r * call.p.n] = values_bar[r] * select(vec4(1.0), factors, columns_below(n, call.p.activated));
    }
}

fn store_row_sums(at: u32, sums: vec4<f32>) {}
