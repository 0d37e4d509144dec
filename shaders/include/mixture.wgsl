// The mean and variance of a probability across members, a group of members per dispatch.
//
// Members are blended within their group, and the group into the total, so a long tail of small shares still counts.

struct Params {
    rows: u32,
    classes: u32,
    members: u32,
    // The group's part of all the shares so far, and the earlier groups' part.
    share: f32,
    earlier: f32,
}

// For each member, the earlier members' part of the group's shares so far, and its own.
@group(1) @binding(0) var<storage, read> blends: array<vec2<f32>>;
@group(1) @binding(1) var<storage, read_write> means: array<f32>;
@group(1) @binding(2) var<storage, read_write> variances: array<f32>;

// Pools two (mean, variance) pairs. No term is negative, so small values keep their digits.
fn blend(earlier: vec2<f32>, later: vec2<f32>, parts: vec2<f32>) -> vec2<f32> {
    let gap = later.x - earlier.x;
    return parts.x * earlier + parts.y * later + vec2(0.0, parts.x * parts.y * gap * gap);
}

fn blend_into_total(at: u32, of_group: vec2<f32>) {
    var total = vec2(0.0);
    if call.p.earlier > 0.0 {
        total.x = means[at];
        if SPREAD != 0u {
            total.y = variances[at];
        }
    }
    total = blend(total, of_group, vec2(call.p.earlier, call.p.share));
    means[at] = total.x;
    if SPREAD != 0u {
        variances[at] = total.y;
    }
}
