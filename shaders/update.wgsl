// Adds up the splits of a gradient in order, four weights per invocation, and takes the optimiser's step.

struct Params {
    members: u32,
    quads: u32,
    matrix_quads: u32,
    splits: u32,
    step: u32,
    batch: u32,
    pace: f32,
    unbias: f32,
    momentum: f32,
}

// Members × splits × quads.
@group(1) @binding(1) var<storage, read> partials: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read_write> weights: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read_write> first_moments: array<vec4<f32>>;
@group(1) @binding(4) var<storage, read_write> second_moments: array<vec4<f32>>;

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let index = at / call.p.quads;
    let quad = at % call.p.quads;
    if index >= call.p.members {
        return;
    }
    let member = members[index];
    if call.p.step >= member.steps {
        return;
    }
    var sum = vec4(0.0);
    for (var split = 0u; split < call.p.splits; split++) {
        sum += partials[(index * call.p.splits + split) * call.p.quads + quad];
    }
    let mean = sum / f32(batch_of(member, call.p.step).rows);
    var moments = load_moments(at);
    let pace = vec2(call.p.pace, call.p.unbias);
    weights[at] = descend(weights[at], &moments, mean, quad >= call.p.matrix_quads, member, pace);
    store_moments(at, moments);
}
