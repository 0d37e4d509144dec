// A member of a training job, and the rows of its steps.

const NONE = 0xffffffffu;

struct Member {
    rate: f32,
    decay: f32,
    // Where its list of rows starts among all lists, or NONE.
    list: u32,
    count: u32,
    steps: u32,
    key: u32,
}

@group(1) @binding(0) var<storage, read> members: array<Member>;

struct Batch {
    start: u32,
    rows: u32,
    epoch: u32,
}

fn batch_of(member: Member, step: u32) -> Batch {
    let batches = div_ceil(member.count, call.p.batch);
    let start = step % batches * call.p.batch;
    return Batch(start, min(call.p.batch, member.count - start), step / batches);
}
