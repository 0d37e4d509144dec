//! The fused path: a workgroup keeps a small network on chip, and takes many steps in one dispatch.

use wgpu::Buffer;

use super::{Cohort, Setting, Steps};
use crate::error::Result;
use crate::gpu::context::Binding::Read;
use crate::gpu::kernels;
use crate::gpu::params::Batches;
use crate::gpu::small::Small;
use crate::gpu::work::{Launch, Load, Work};
use crate::optimizer::Step;
use crate::pieces::pieces;

/// Steps whose paces are uploaded at once.
const PACES: usize = 4096;

pub struct OnChip {
    launch: Launch,
    params: Batches,
    paces: Buffer,
    steps_per_dispatch: usize,
}

impl OnChip {
    /// Whether one workgroup takes a member's batch sooner than several would with a dispatch per step.
    pub fn suits(Setting { gpu, job, rows, .. }: &Setting, small: &Small) -> bool {
        let (tuning, lanes) = (&gpu.tuning, small.lanes(&gpu.tuning, job.batch));
        let rows_per_lane = job.batch.div_ceil(lanes);
        let quick = rows_per_lane <= if tuning.hardware_shapes { 16 } else { 128 };
        let busy = job.members.len() * lanes >= tuning.busy / 4;
        rows.pages.len() == 1 && rows_per_lane <= small.most_rows_per_lane(tuning) && (quick || busy)
    }

    pub fn new(Setting { gpu, job, rows, adam }: &Setting, small: &Small, cohort: &Cohort) -> Result<Self> {
        let (tuning, page, lanes) = (&gpu.tuning, &rows.pages[0], small.lanes(&gpu.tuning, job.batch));
        let (invocations, rows_per_lane) = (cohort.count * lanes, job.batch.div_ceil(lanes));
        let operations = small.gradient_operations(rows_per_lane);
        let affordable = tuning.submission / (invocations * operations);
        let steps_per_dispatch = (tuning.turns / small.gradient_turns(rows_per_lane)).min(affordable).max(1);

        let paces = gpu.buffer(tuning.binding.min(2 * PACES))?;
        let others = [&[Read(&rows.class_weights), Read(&paces)][..], &cohort.state()].concat();
        let (kernel, bindings) = (kernels::small_train(small, lanes, *adam), page.bindings(&cohort.members, &others));
        let load = Load { invocations, operations: operations * steps_per_dispatch };
        let launch = gpu.launch(&kernel, &bindings, &page.params, load)?;
        Ok(Self { launch, params: page.params, paces, steps_per_dispatch })
    }
}

impl Steps for OnChip {
    fn record(&self, work: &mut Work, first: u64, steps: &[Step]) -> Result<()> {
        for uploaded in pieces(0..steps.len(), self.paces.size() as usize / size_of::<[f32; 2]>()) {
            let paces: Vec<_> = steps[uploaded.clone()].iter().map(|s| [s.pace as f32, s.unbias as f32]).collect();
            work.write(&self.paces, &paces)?;
            for taken in pieces(0..paces.len(), self.steps_per_dispatch) {
                let (step, first_pace) = (first + (uploaded.start + taken.start) as u64, taken.start);
                work.run_with(&self.launch, &Batches { step, steps: taken.len(), first_pace, ..self.params })?;
            }
        }
        Ok(())
    }
}
