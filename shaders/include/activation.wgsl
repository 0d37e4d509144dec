// What hidden units apply. The built-in `tanh` overflows, or loses digits, on some drivers.

fn safe_tanh(x: f32) -> f32 {
    let q = x * x;
    let tail = -17.0 / 315.0 + q * (62.0 / 2835.0 - q * (1382.0 / 155925.0));
    let near_zero = x + x * q * (-1.0 / 3.0 + q * (2.0 / 15.0 + q * tail));
    let e = falloff(2.0 * x);
    let far = (1.0 - e) / (1.0 + e);
    return select(select(-far, far, x > 0.0), near_zero, abs(x) < 0.35);
}

fn activate(g: f32) -> f32 {
    if ACTIVATION == TANH {
        return safe_tanh(g);
    }
    if ACTIVATION == LOGISTIC {
        return both_sigmoids(g).y;
    }
    return max(g, 0.0);
}

fn hidden_value(g: f32) -> f32 {
    return unless_overflowed(activate(g), g);
}

// The activation's derivative, from its value.
fn slope(h: f32) -> f32 {
    if ACTIVATION == TANH {
        return 1.0 - h * h;
    }
    if ACTIVATION == LOGISTIC {
        return h * (1.0 - h);
    }
    return select(0.0, 1.0, h > 0.0);
}

fn hidden_values(g: vec4<f32>) -> vec4<f32> {
    return vec4(hidden_value(g.x), hidden_value(g.y), hidden_value(g.z), hidden_value(g.w));
}

fn slopes_of(h: vec4<f32>) -> vec4<f32> {
    return vec4(slope(h.x), slope(h.y), slope(h.z), slope(h.w));
}
