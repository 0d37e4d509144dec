// The cost of each weight vector over each span of rows, an invocation for each. The host adds the spans in f64.

struct Params {
    entries: u32,
    first_row: u32,
    end_row: u32,
    span: u32,
}

// Spans × entries. A cost is the sum of the components.
@group(1) @binding(2) var<storage, read_write> costs: array<vec4<f32>>;

// Rows summed in one f32.
const BLOCK = 8u;
const COARSE = 65536.0;

// The components hold multiples of COARSE, whole numbers and a fraction, so adding to them hardly rounds.
// A compensated sum would not survive Mesa's optimiser.
fn add_to(total: vec3<f32>, amount: f32) -> vec3<f32> {
    let coarse = floor(amount / COARSE) * COARSE;
    let fraction = total.z + fract(amount);
    return vec3(total.x + coarse, total.y + (floor(amount) - coarse) + floor(fraction), fract(fraction));
}

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let start = call.p.first_row + at / call.p.entries * call.p.span;
    if start >= call.p.end_row {
        return;
    }
    let end = min(start + call.p.span, call.p.end_row);
    choose_entries(at % call.p.entries);
    var total = vec3(0.0);
    for (var block = start; block < end; block += BLOCK) {
        var sum = 0.0;
        for (var row = block; row < min(block + BLOCK, end); row++) {
            let shares = choose_row(row);
            sum += binary_loss(logit(0u), shares);
        }
        total = add_to(total, sum);
    }
    costs[at] = vec4(total, 0.0);
}
