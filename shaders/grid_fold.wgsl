// Adds the costs of every span of rows into those of the first, an invocation per pair.

struct Params {
    pairs: u32,
    spans: u32,
}

@group(1) @binding(0) var<storage, read_write> costs: array<Bits>;

fn run(group: u32, lane: u32) {
    let pair = group * LANES + lane;
    if pair >= call.p.pairs {
        return;
    }
    var cost = Bits(0);
    for (var span = 0u; span < call.p.spans; span++) {
        cost = add_costs(cost, costs[span * call.p.pairs + pair]);
    }
    costs[pair] = cost;
}
