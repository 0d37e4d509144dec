// Finds the rows of a batch: a position, through the shuffle, through the member's list, to a row of the bound page.

struct Params {
    members: u32,
    step: u32,
    batch: u32,
    shuffle: u32,
    // The pages that are bound.
    first_row: u32,
    rows: u32,
    first_listed: u32,
    listed: u32,
    // The part of each batch that this dispatch takes.
    first_position: u32,
    positions: u32,
    // Columns of `x`.
    inputs: u32,
    // Workgroups that share a member's rows.
    splits: u32,
    // small_train: the steps to take, and the first one's place in `paces`.
    steps: u32,
    first_pace: u32,
    momentum: f32,
}

@group(1) @binding(1) var<storage, read> lists: array<u32>;
@group(1) @binding(2) var<storage, read> x: array<f32>;
@group(1) @binding(3) var<storage, read> targets: array<f32>;

// The same permutation as `Shuffle` in src/shuffle.rs.
fn hash(value: u32) -> u32 {
    var h = (value ^ (value >> 16u)) * 0x7feb352du;
    h = (h ^ (h >> 15u)) * 0x846ca68bu;
    return h ^ (h >> 16u);
}

fn scramble(value: u32, key: u32, bits: u32) -> u32 {
    let mixed = (value * ((key >> 7u) | 1u) + key) & (0xffffffffu >> (32u - bits));
    return mixed ^ (mixed >> div_ceil(bits, 2u));
}

fn shuffled(position: u32, member: Member, epoch: u32) -> u32 {
    let bits = max(32u - countLeadingZeros(member.count - 1u), 4u);
    let base = hash(member.key ^ hash(epoch));
    let keys = vec4(hash(base), hash(base + 1u), hash(base + 2u), hash(base + 3u));
    var place = position;
    loop {
        place = scramble(scramble(scramble(scramble(place, keys.x, bits), keys.y, bits), keys.z, bits), keys.w, bits);
        if place < member.count {
            break;
        }
    }
    return place;
}

// The row of `x` at a position within a batch, or NONE if other pages hold it.
fn find_row(member: Member, batch: Batch, position: u32) -> u32 {
    var row = batch.start + position;
    if call.p.shuffle != 0u && member.count > call.p.batch {
        row = shuffled(row, member, batch.epoch);
    }
    // A place before the page wraps round to one far past it.
    if member.list != NONE {
        let place = member.list + row - call.p.first_listed;
        if place >= call.p.listed {
            return NONE;
        }
        row = lists[place];
    } else if call.p.first_listed != 0u {
        return NONE;
    }
    row -= call.p.first_row;
    return select(NONE, row, row < call.p.rows);
}

// Four inputs of a row of `x`, padded with zeros; all zeros for NONE.
fn input_quad(row: u32, quad: u32) -> vec4<f32> {
    if row == NONE {
        return vec4(0.0);
    }
    let at = row * call.p.inputs + min(4u * quad + vec4(0u, 1u, 2u, 3u), vec4(call.p.inputs - 1u));
    return select(vec4(0.0), vec4(x[at.x], x[at.y], x[at.z], x[at.w]), columns_below(quad, call.p.inputs));
}
