// One layer's gradient over each split of the rows: Ḡᵀ·X for the matrix, and Ḡᵀ·1 for the bias.

@group(1) @binding(0) var<storage, read> a: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read> b: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read_write> partials: array<vec4<f32>>;

const A_ALONG_K = false;
const B_ALONG_K = false;

fn store(at: u32, member: u32, n: u32, sums: Block) {
    for (var r = 0u; r < 4u; r++) {
        partials[at + r * call.p.n] = sums[r];
    }
}

fn store_row_sums(at: u32, sums: vec4<f32>) {
    partials[at] = sums;
}
