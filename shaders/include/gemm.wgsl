// C = A·B for each member and each split of K, in blocks of 4×4. A kernel supplies the bindings `a` and `b`, says
// how they lie (`A_ALONG_K`, `B_ALONG_K`), and receives the results in `store` and `store_row_sums`.
//
// An invocation keeps TILE_M × TILE_N blocks in registers. With STAGED, a square workgroup shares its operands
// through workgroup memory, which hardware wants and software drivers do not.

// Offsets and strides count vec4s; m, n and k count blocks.
struct Params {
    m: u32,
    n: u32,
    k: u32,
    members: u32,
    splits: u32,
    k_per_split: u32,
    a_stride: u32,
    a_member: u32,
    b_offset: u32,
    b_stride: u32,
    b_member: u32,
    c_offset: u32,
    c_member: u32,
    bias_offset: u32,
    // Columns of C from this one on are linear.
    activated: u32,
}

// Element [i] is a row of C, or the four values of an operand at one k.
alias Block = mat4x4<f32>;

const BLOCKS = TILE_M * TILE_N;
const GROUP_M = SIDE * TILE_M;
const GROUP_N = SIDE * TILE_N;

var<workgroup> staged_a: array<array<vec4<f32>, GROUP_M>, 4u * DEPTH>;
var<workgroup> staged_b: array<array<vec4<f32>, GROUP_N>, 4u * DEPTH>;

var<private> tile: array<Block, BLOCKS>;
var<private> row_sums: array<vec4<f32>, TILE_M>;

// Blocks past an edge repeat the last one, and their results are never stored.
fn load_a(member: u32, block: u32, k: u32) -> Block {
    let m = min(block, call.p.m - 1u);
    let stride = call.p.a_stride;
    let at = member * call.p.a_member + select(4u * k * stride + m, 4u * m * stride + k, A_ALONG_K);
    let loaded = Block(a[at], a[at + stride], a[at + 2u * stride], a[at + 3u * stride]);
    if A_ALONG_K {
        return transpose(loaded);
    }
    return loaded;
}

fn load_b(member: u32, block: u32, k: u32) -> Block {
    let n = min(block, call.p.n - 1u);
    let stride = call.p.b_stride;
    let base = call.p.b_offset + member * call.p.b_member;
    let at = base + select(4u * k * stride + n, 4u * n * stride + k, B_ALONG_K);
    let loaded = Block(b[at], b[at + stride], b[at + 2u * stride], b[at + 3u * stride]);
    if B_ALONG_K {
        return transpose(loaded);
    }
    return loaded;
}

fn add_product(c: Block, x: Block, y: Block) -> Block {
    return Block(
        c[0] + x[0].x * y[0] + x[1].x * y[1] + x[2].x * y[2] + x[3].x * y[3],
        c[1] + x[0].y * y[0] + x[1].y * y[1] + x[2].y * y[2] + x[3].y * y[3],
        c[2] + x[0].z * y[0] + x[1].z * y[1] + x[2].z * y[2] + x[3].z * y[3],
        c[3] + x[0].w * y[0] + x[1].w * y[1] + x[2].w * y[2] + x[3].w * y[3],
    );
}

var<private> from_a: array<Block, TILE_M>;
var<private> from_b: array<Block, TILE_N>;

fn accumulate() {
    for (var i = 0u; i < TILE_M; i++) {
        let x = from_a[i];
        row_sums[i] += (x[0] + x[1]) + (x[2] + x[3]);
        for (var j = 0u; j < TILE_N; j++) {
            tile[i * TILE_N + j] = add_product(tile[i * TILE_N + j], x, from_b[j]);
        }
    }
}

fn multiply_directly(member: u32, corner: vec2<u32>, first: u32, end: u32) {
    for (var k = first; k < end; k++) {
        for (var i = 0u; i < TILE_M; i++) {
            from_a[i] = load_a(member, corner.x + i, k);
        }
        for (var j = 0u; j < TILE_N; j++) {
            from_b[j] = load_b(member, corner.y + j, k);
        }
        accumulate();
    }
}

// Which (block, k) of a stage an invocation fetches, so that neighbours read neighbouring addresses.
fn staged_place(index: u32, blocks: u32, along_k: bool) -> vec2<u32> {
    return select(vec2(index % blocks, index / blocks), vec2(index / DEPTH, index % DEPTH), along_k);
}

// Every argument but `lane` is the same across the workgroup, so all invocations reach both barriers.
fn multiply_staged(member: u32, corner: vec2<u32>, first: u32, end: u32, lane: u32) {
    for (var stage = first; stage < end; stage += DEPTH) {
        let depth = min(DEPTH, end - stage);
        let in_a = staged_place(lane, GROUP_M, A_ALONG_K);
        if in_a.x < GROUP_M && in_a.y < depth {
            let block = load_a(member, corner.x + in_a.x, stage + in_a.y);
            for (var r = 0u; r < 4u; r++) {
                staged_a[4u * in_a.y + r][in_a.x] = block[r];
            }
        }
        let in_b = staged_place(LANES - 1u - lane, GROUP_N, B_ALONG_K);
        if in_b.x < GROUP_N && in_b.y < depth {
            let block = load_b(member, corner.y + in_b.x, stage + in_b.y);
            for (var r = 0u; r < 4u; r++) {
                staged_b[4u * in_b.y + r][in_b.x] = block[r];
            }
        }
        workgroupBarrier();
        for (var k = 0u; k < 4u * depth; k += 4u) {
            for (var i = 0u; i < TILE_M; i++) {
                let m = lane / SIDE + i * SIDE;
                from_a[i] = Block(staged_a[k][m], staged_a[k + 1u][m], staged_a[k + 2u][m], staged_a[k + 3u][m]);
            }
            for (var j = 0u; j < TILE_N; j++) {
                let n = lane % SIDE + j * SIDE;
                from_b[j] = Block(staged_b[k][n], staged_b[k + 1u][n], staged_b[k + 2u][n], staged_b[k + 3u][n]);
            }
            accumulate();
        }
        workgroupBarrier();
    }
}

fn run(group: u32, lane: u32) {
    // A unit is a workgroup when staged, and otherwise an invocation, with SIDE = 1.
    var unit = group;
    if STAGED == 0u {
        unit = group * LANES + lane;
    }
    let across = div_ceil(call.p.n, GROUP_N);
    let down = div_ceil(call.p.m, GROUP_M);
    var corner = vec2(unit / across % down * GROUP_M, unit % across * GROUP_N);
    let split = unit / (across * down) % call.p.splits;
    let member = unit / (across * down * call.p.splits);
    let first = split * call.p.k_per_split;
    let end = min(first + call.p.k_per_split, call.p.k);

    if STAGED != 0u {
        multiply_staged(member, corner, first, end, lane);
        corner += vec2(lane / SIDE, lane % SIDE);
    } else {
        if member >= call.p.members {
            return;
        }
        multiply_directly(member, corner, first, end);
    }

    let c = (member * call.p.splits + split) * call.p.c_member;
    for (var i = 0u; i < TILE_M; i++) {
        let m = corner.x + i * SIDE;
        if m < call.p.m && corner.y == 0u {
            store_row_sums(c + call.p.bias_offset + m, row_sums[i]);
        }
    }
    for (var block = 0u; block < queue_length(BLOCKS, BLOCKS > 4u); block++) {
        let m = corner.x + block / TILE_N * SIDE;
        let n = corner.y + block % TILE_N * SIDE;
        if m < call.p.m && n < call.p.n {
            store(c + call.p.c_offset + 4u * m * call.p.n + n, member, n, tile[0]);
        }
        for (var place = 0u; place < BLOCKS; place++) {
            tile[place] = tile[min(place + 1u, BLOCKS - 1u)];
        }
    }
}
