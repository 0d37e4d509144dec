// Blends a group of members' probabilities, a row and class per invocation.

// Members × rows × classes.
@group(1) @binding(3) var<storage, read> probabilities: array<f32>;

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let cells = call.p.rows * call.p.classes;
    if at >= cells {
        return;
    }
    var pooled = vec2(0.0);
    for (var member = 0u; member < call.p.members; member++) {
        pooled = blend(pooled, vec2(probabilities[member * cells + at], 0.0), blends[member]);
    }
    blend_into_total(at, pooled);
}
