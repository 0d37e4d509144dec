// Adds the splits of a gradient up into fewer parts, in a fixed order, four weights per invocation.

struct Params {
    members: u32,
    quads: u32,
    splits: u32,
    parts: u32,
    // Whether `sums` already holds those of earlier rows.
    adds: u32,
}

// Members × splits × quads.
@group(1) @binding(0) var<storage, read> partials: array<vec4<f32>>;
// Members × parts × quads.
@group(1) @binding(1) var<storage, read_write> sums: array<vec4<f32>>;

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let member = at / (call.p.parts * call.p.quads);
    if member >= call.p.members {
        return;
    }
    var sum = vec4(0.0);
    for (var split = at / call.p.quads % call.p.parts; split < call.p.splits; split += call.p.parts) {
        sum += partials[(member * call.p.splits + split) * call.p.quads + at % call.p.quads];
    }
    if call.p.adds != 0u {
        sum += sums[at];
    }
    sums[at] = sum;
}
