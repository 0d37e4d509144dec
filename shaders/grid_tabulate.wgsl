// One side's table, an invocation per BATCH entries and span of runs: exp(-z) for side a, and exp(z) for side b.
//
// A pair's cost is ln Π(exp(-z_a) + exp(z_b)) + Σ(1 - t)·z_a - Σ t·z_b. This kernel also forms those two sums.

struct Params {
    entries: u32,
    // Entries in a row of the table; those past `entries` repeat the last.
    stride: u32,
    is_b: u32,
    first_run: u32,
    end_run: u32,
    spans: u32,
}

// Run r is rows `run_starts[r]..run_starts[r + 1]`.
@group(1) @binding(2) var<storage, read> run_starts: array<u32>;
// The header makes `Factors` a vector of BATCH floats.
@group(1) @binding(3) var<storage, read_write> table: array<Factors>;
// Spans × stride.
@group(1) @binding(4) var<storage, read_write> linear_sums: array<array<Bits, BATCH>>;

// A driver's `exp2` leans one way by up to 2e-7, which would add up over the rows; this series only rounds.
fn unbiased_exp2(power: f32) -> f32 {
    let whole = round(power);
    let r = (power - whole) * (1.0 / LOG2_E);
    let tail = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0));
    return (1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * tail))))) * power_of_two(i32(whole));
}

fn run(group: u32, lane: u32) {
    let at = (group * LANES + lane) * BATCH;
    let column = at % call.p.stride;
    if at / call.p.stride >= call.p.spans {
        return;
    }
    let runs = runs_of(at / call.p.stride);
    choose_entries(column);
    let is_b = call.p.is_b != 0u;
    let top = run_starts[call.p.first_run];
    let end = run_starts[runs.y];
    var sums = array<Bits, BATCH>();
    for (var row = run_starts[runs.x]; row < end; row++) {
        let shares = choose_row(row);
        let share = select(shares, shares.yx, is_b);
        var factors: Factors;
        for (var entry = 0u; entry < BATCH; entry++) {
            let power = logit(entry) * select(-LOG2_E, LOG2_E, is_b);
            factors[entry] = unbiased_exp2(power);
            // Only the smaller share is multiplied, so a target near 0 or 1 keeps its digits.
            let smaller = to_bits(min(share.x, share.y) * power);
            sums[entry] = carried(sums[entry] - select(smaller, to_bits(power) - smaller, share.x > share.y));
        }
        table[((row - top) * call.p.stride + column) / BATCH] = factors;
    }
    linear_sums[at / BATCH] = sums;
}
