// One step of SGD or Adam on four weights. A kernel supplies the bindings `first_moments` and `second_moments`.

struct Moments {
    first: vec4<f32>,
    second: vec4<f32>,
}

fn load_moments(at: u32) -> Moments {
    if ADAM == 0u {
        return Moments(first_moments[at], vec4(0.0));
    }
    return Moments(first_moments[at], second_moments[at]);
}

fn store_moments(at: u32, moments: Moments) {
    first_moments[at] = moments.first;
    if ADAM != 0u {
        second_moments[at] = moments.second;
    }
}

// `pace` is `Step` of src/optimizer.rs: (pace, unbias).
fn descend(
    weights: vec4<f32>,
    moments: ptr<function, Moments>,
    mean_gradient: vec4<f32>,
    is_bias: bool,
    member: Member,
    pace: vec2<f32>,
) -> vec4<f32> {
    let g = mean_gradient + select(member.decay, 0.0, is_bias) * weights;
    if ADAM == 0u {
        (*moments).first = call.p.momentum * (*moments).first + g;
        return weights - member.rate * pace.x * (*moments).first;
    }
    (*moments).first = BETA1 * (*moments).first + (1.0 - BETA1) * g;
    (*moments).second = BETA2 * (*moments).second + (1.0 - BETA2) * g * g;
    return weights - member.rate * pace.x * ((*moments).first / (sqrt((*moments).second) * pace.y + EPSILON));
}
