// Runs and blends a group of small networks, a row per invocation. No activation leaves the registers.

@group(1) @binding(3) var<storage, read> x: array<f32>;
@group(1) @binding(4) var<storage, read> weights: array<vec4<f32>>;

fn run(group: u32, lane: u32) {
    let row = group * LANES + lane;
    if row >= call.p.rows {
        return;
    }
    load_inputs(row);
    var pooled = array<vec2<f32>, CLASSES>();
    for (var member = 0u; member < call.p.members; member++) {
        for (var q = 0u; q < QUADS; q++) {
            w[q] = weights[member * QUADS + q];
        }
        forward();
        let parts = blends[member];
        if OUTPUTS == 1u {
            let y = both_sigmoids(z[0]);
            pooled[0] = blend(pooled[0], vec2(unless_overflowed(y.x, z[0]), 0.0), parts);
            pooled[1] = blend(pooled[1], vec2(y.y, 0.0), parts);
        } else {
            softmax();
            for (var k = 0u; k < OUTPUTS; k++) {
                pooled[k] = blend(pooled[k], vec2(z[k], 0.0), parts);
            }
        }
    }
    for (var k = 0u; k < CLASSES; k++) {
        blend_into_total(row * CLASSES + k, pooled[k]);
    }
}
