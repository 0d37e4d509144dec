// Cuts the runs of a dispatch into equal spans, the same way for the tables and for their product.

// The first run and the end. The last spans may be empty.
fn runs_of(span: u32) -> vec2<u32> {
    let runs = div_ceil(call.p.end_run - call.p.first_run, call.p.spans);
    return min(call.p.first_run + vec2(span, span + 1u) * runs, vec2(call.p.end_run));
}
