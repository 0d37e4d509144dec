// Many whole steps of a small network, a workgroup per member. Invocation q owns quad q and its optimiser state.

@group(1) @binding(5) var<storage, read> paces: array<vec2<f32>>;
@group(1) @binding(6) var<storage, read_write> weights: array<vec4<f32>>;
@group(1) @binding(7) var<storage, read_write> first_moments: array<vec4<f32>>;
@group(1) @binding(8) var<storage, read_write> second_moments: array<vec4<f32>>;

var<workgroup> published: array<vec4<f32>, QUADS>;

fn run(group: u32, lane: u32) {
    let member = members[group];
    let at = group * QUADS + lane;
    var own = vec4(0.0);
    var moments = Moments();
    if lane < QUADS {
        own = weights[at];
        moments = load_moments(at);
    }
    // The count is the same across the workgroup, so all invocations reach every barrier.
    let steps = min(call.p.steps, member.steps - min(member.steps, call.p.step));
    for (var taken = 0u; taken < steps; taken++) {
        // The barriers in `sum_gradient` come between the last step's reads of `published` and this write.
        if lane < QUADS {
            published[lane] = own;
        }
        workgroupBarrier();
        for (var q = 0u; q < QUADS; q++) {
            w[q] = published[q];
        }
        let batch = batch_of(member, call.p.step + taken);
        let mean = sum_gradient(member, batch, 0u, batch.rows, lane) / f32(batch.rows);
        own = descend(own, &moments, mean, lane >= MATRIX_QUADS, member, paces[call.p.first_pace + taken]);
    }
    if lane < QUADS {
        weights[at] = own;
        store_moments(at, moments);
    }
}
