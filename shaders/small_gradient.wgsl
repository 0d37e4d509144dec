// The first stage for tall data: a workgroup sums a small network's gradient over one split of a batch.

@group(1) @binding(5) var<storage, read> weights: array<vec4<f32>>;
// Members × splits × quads, for `update`.
@group(1) @binding(6) var<storage, read_write> partials: array<vec4<f32>>;

fn run(group: u32, lane: u32) {
    let index = group / call.p.splits;
    for (var q = 0u; q < QUADS; q++) {
        w[q] = weights[index * QUADS + q];
    }
    let member = members[index];
    let batch = batch_of(member, call.p.step);
    let start = call.p.first_position + group % call.p.splits * call.p.positions;
    let sum = sum_gradient(member, batch, start, min(start + call.p.positions, batch.rows), lane);
    if lane < QUADS {
        partials[group * QUADS + lane] = sum;
    }
}
