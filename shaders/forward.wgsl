// One layer forward: H = activation(X·Wᵀ + bias).

@group(1) @binding(0) var<storage, read> a: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read> b: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read_write> values: array<vec4<f32>>;

const A_ALONG_K = true;
const B_ALONG_K = true;

fn store(at: u32, member: u32, n: u32, sums: Block) {
    let bias = b[member * call.p.b_member + call.p.bias_offset + n];
    for (var r = 0u; r < 4u; r++) {
        let g = sums[r] + bias;
        values[at + r * call.p.n] = select(g, hidden_values(g), columns_below(n, call.p.activated));
    }
}

fn store_row_sums(at: u32, sums: vec4<f32>) {}
