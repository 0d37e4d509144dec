// Probabilities and losses. The built-in `exp` and `log` lose digits on some drivers.

const LOG2_E = 1.4426950408889634;

// exp(-|x|), which cannot overflow.
fn falloff(x: f32) -> f32 {
    return exp2(max(-abs(x) * LOG2_E, -150.0));
}

// ln(1 + x) for x from 0 to 1, as 2·atanh(x / (2 + x)).
fn log1p_unit(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let q = s * s;
    let tail = 2.0 / 7.0 + q * (2.0 / 9.0 + q * (2.0 / 11.0 + q * (2.0 / 13.0)));
    return s * (2.0 + q * (2.0 / 3.0 + q * (2.0 / 5.0 + q * tail)));
}

// σ(-z) and σ(z), each to its own relative accuracy.
fn both_sigmoids(z: f32) -> vec2<f32> {
    let e = falloff(z);
    return select(vec2(1.0, e), vec2(e, 1.0), z >= 0.0) * (1.0 / (1.0 + e));
}

// `value`, or NaN if the sum that it came from overflowed. `min`, `max` and `exp2` would hide that from the host.
fn unless_overflowed(value: f32, sum: f32) -> f32 {
    let bits = bitcast<u32>(sum);
    return select(value, bitcast<f32>(bits | 0x00400000u), (bits & 0x7f800000u) == 0x7f800000u);
}

// `shares` is (1 - t, t).
fn binary_loss(z: f32, shares: vec2<f32>) -> f32 {
    return log1p_unit(falloff(z)) + abs(z) * select(shares.y, shares.x, z > 0.0);
}

// The derivative of `binary_loss`, in a form that does not cancel on well-fitted rows.
fn binary_slope(z: f32, shares: vec2<f32>) -> f32 {
    let y = both_sigmoids(z);
    return shares.x * y.y - shares.y * y.x;
}
