// A base-2 logarithm in fixed point: a whole part, and a fraction in units of 2^-FRACTION_BITS. Sums are exact.

alias Bits = vec2<i32>;

const WHOLE = 1i << FRACTION_BITS;
// Above the host's ceiling on costs, yet far from overflow when priors are added.
const MOST_BITS = 1i << 29u;

fn to_bits(value: f32) -> Bits {
    let whole = floor(value);
    return Bits(i32(whole), i32(round((value - whole) * f32(WHOLE))));
}

fn carried(sum: Bits) -> Bits {
    return Bits(sum.x + (sum.y >> FRACTION_BITS), sum.y & (WHOLE - 1));
}

fn add_costs(a: Bits, b: Bits) -> Bits {
    let sum = carried(a + b);
    return Bits(min(sum.x, MOST_BITS), sum.y);
}

fn fraction_of(value: Bits) -> f32 {
    return f32(value.y) * (1.0 / f32(WHOLE));
}

// 2^power, or 0 below the normal range.
fn power_of_two(power: i32) -> f32 {
    return bitcast<f32>(u32(clamp(power, -127, 127) + 127) << 23u);
}
