// The costs of a tile of pairs over a span of runs, from the two tables: an add and a multiply per pair and row.
//
// An invocation keeps TILE_A × TILE_B blocks of 4×4 products in registers. After each run their exponents move into
// integers, so there is one logarithm per pair.

struct Params {
    // The tables' widths, in vec4s.
    a_quads: u32,
    b_quads: u32,
    first_run: u32,
    end_run: u32,
    spans: u32,
    // Whether `costs` already holds those of earlier rows.
    adds: u32,
}

@group(1) @binding(0) var<storage, read> run_starts: array<u32>;
@group(1) @binding(1) var<storage, read> a_table: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read> b_table: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read> a_sums: array<array<Bits, 4>>;
@group(1) @binding(4) var<storage, read> b_sums: array<array<Bits, 4>>;
// Spans × entries of a × quads of b.
@group(1) @binding(5) var<storage, read_write> costs: array<array<Bits, 4>>;

const ENTRIES_A = 4u * TILE_A;

fn run(group: u32, lane: u32) {
    // Neighbouring invocations cover BAND tiles of a, so that a workgroup reuses both tables from its cache.
    let unit = group * LANES + lane;
    let across = div_ceil(call.p.b_quads, TILE_B);
    let bands = div_ceil(call.p.a_quads, TILE_A * BAND);
    let a_quad = (unit / (BAND * across) % bands * BAND + unit % BAND) * TILE_A;
    let b_quad = unit / BAND % across * TILE_B;
    let span = unit / (BAND * across * bands);
    if span >= call.p.spans || a_quad >= call.p.a_quads {
        return;
    }
    let runs = runs_of(span);

    var products: array<array<vec4<f32>, TILE_B>, ENTRIES_A>;
    var exponents = array<array<vec4<u32>, TILE_B>, ENTRIES_A>();
    for (var i = 0u; i < ENTRIES_A; i++) {
        for (var j = 0u; j < TILE_B; j++) {
            products[i][j] = vec4(1.0);
        }
    }
    let top = run_starts[call.p.first_run];
    var row = run_starts[runs.x] - top;
    for (var next = runs.x + 1u; next <= runs.y; next++) {
        for (let end = run_starts[next] - top; row < end; row++) {
            var from_a: array<vec4<f32>, TILE_A>;
            var from_b: array<vec4<f32>, TILE_B>;
            for (var i = 0u; i < TILE_A; i++) {
                from_a[i] = a_table[row * call.p.a_quads + min(a_quad + i, call.p.a_quads - 1u)];
            }
            for (var j = 0u; j < TILE_B; j++) {
                from_b[j] = b_table[row * call.p.b_quads + min(b_quad + j, call.p.b_quads - 1u)];
            }
            for (var i = 0u; i < ENTRIES_A; i++) {
                for (var j = 0u; j < TILE_B; j++) {
                    products[i][j] *= from_a[i / 4u][i % 4u] + from_b[j];
                }
            }
        }
        for (var i = 0u; i < ENTRIES_A; i++) {
            for (var j = 0u; j < TILE_B; j++) {
                let raw = bitcast<vec4<u32>>(products[i][j]);
                exponents[i][j] += raw >> vec4(23u);
                products[i][j] = bitcast<vec4<f32>>((raw & vec4(0x007fffffu)) | vec4(0x3f800000u));
            }
        }
    }

    let exponent_bias = 127 * i32(runs.y - runs.x);
    var b_parts: array<array<Bits, 4>, TILE_B>;
    for (var j = 0u; j < TILE_B; j++) {
        b_parts[j] = b_sums[span * call.p.b_quads + min(b_quad + j, call.p.b_quads - 1u)];
    }
    for (var i = 0u; i < queue_length(ENTRIES_A, TILE_A > 2u); i++) {
        let quad = span * call.p.a_quads + a_quad + i / 4u;
        for (var j = 0u; j < TILE_B; j++) {
            if a_quad + i / 4u < call.p.a_quads && b_quad + j < call.p.b_quads {
                let at = (4u * quad + i % 4u) * call.p.b_quads + b_quad + j;
                let a_part = a_sums[quad][i % 4u];
                let wholes = vec4<i32>(exponents[0][j]) - exponent_bias;
                let fractions = vec4<i32>(round(log2(products[0][j]) * f32(WHOLE)));
                var four = array<Bits, 4>();
                if call.p.adds != 0u {
                    four = costs[at];
                }
                for (var k = 0u; k < 4u; k++) {
                    four[k] = add_costs(four[k], a_part + b_parts[j][k] + Bits(wholes[k], fractions[k]));
                }
                costs[at] = four;
            }
        }
        for (var place = 0u; place < ENTRIES_A; place++) {
            products[place] = products[min(place + 1u, ENTRIES_A - 1u)];
            exponents[place] = exponents[min(place + 1u, ENTRIES_A - 1u)];
        }
    }
}
