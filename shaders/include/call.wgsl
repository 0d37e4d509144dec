// The entry point of every kernel. A kernel supplies `Params` and `run`; the generated header supplies `LANES`.

struct Call {
    // The host cuts a long row of workgroups into several dispatches.
    first_group: u32,
    // The number 2, hidden from the compiler.
    two: u32,
    @align(16) p: Params,
}

// The host checks this, since a driver may drop work or cut it short without a word.
struct Receipt {
    groups: atomic<u32>,
    cut_short: atomic<u32>,
}

var<immediate> call: Call;
@group(0) @binding(0) var<storage, read_write> receipt: Receipt;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    run(call.first_group + id.x, lane);
    // Once Mesa's budget of iterations is spent, every loop turns once.
    var turns = 0u;
    while turns < call.two {
        turns++;
    }
    if turns != call.two {
        atomicStore(&receipt.cut_short, 1u);
    }
    if lane == 0u {
        atomicAdd(&receipt.groups, 1u);
    }
}

// The bound of a loop that stores a tile of registers. Unrolled, a long one takes a software driver seconds to
// compile, so its bound is hidden. An index would then move the tile to memory, so its parts queue up at the front.
fn queue_length(parts: u32, is_long: bool) -> u32 {
    return select(parts, parts * call.two / 2u, is_long);
}

fn div_ceil(a: u32, b: u32) -> u32 {
    return (a + b - 1u) / b;
}

// Which of a quad's four columns come before column `end`.
fn columns_below(quad: u32, end: u32) -> vec4<bool> {
    return 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(end);
}
