// Copies each member's batch into the padded input of the layered kernels, four columns per invocation.
//
// It runs once for each page of the data, and copies the rows that it finds there.

@group(1) @binding(4) var<storage, read_write> batch_inputs: array<vec4<f32>>;
@group(1) @binding(5) var<storage, read_write> batch_targets: array<f32>;

fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    let quads = div_ceil(call.p.inputs, 4u);
    let slot = at / quads;
    if slot >= call.p.members * call.p.positions {
        return;
    }
    let member = members[slot / call.p.positions];
    let batch = batch_of(member, call.p.step);
    let position = call.p.first_position + slot % call.p.positions;

    var row = NONE;
    var t = -1.0;
    if position < batch.rows {
        row = find_row(member, batch, position);
        if row == NONE {
            return;
        }
        t = targets[row];
    }
    batch_inputs[at] = input_quad(row, at % quads);
    if at % quads == 0u {
        batch_targets[slot] = t;
    }
}
