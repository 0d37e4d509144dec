//! Steps in stages: partial gradients from many workgroups, their sum in a fixed order, and the optimiser.
//!
//! The partial gradients come from the GEMM kernels or from one fused kernel: for a small network on tall data,
//! or for a medium network on short batches.

use wgpu::Buffer;

use super::{Cohort, Setting, Steps};
use crate::error::Result;
use crate::gpu::context::Binding::{self, Read, Write};
use crate::gpu::even_length;
use crate::gpu::kernels::{self, Variant};
use crate::gpu::layered::{Layered, reduce};
use crate::gpu::layout::Layout;
use crate::gpu::medium::Medium;
use crate::gpu::params::{Batches, Member, Reduce, Update};
use crate::gpu::small::Small;
use crate::gpu::work::{Launch, Load, Work};
use crate::optimizer::Step;

/// Partial gradients that the optimiser's kernel adds up by itself.
const FEW_SPLITS: usize = 32;
/// Workgroups that share a slice of one member's batch.
const MOST_SPLITS: usize = 4096;

/// Launches that together fill the partial gradients of one slice of a batch.
struct Stage {
    /// Those that find rows, which are told the step and the slice.
    feeds: Vec<(Launch, Batches)>,
    rest: Vec<Launch>,
}

/// What the stages leave behind.
struct Partials<'a> {
    buffer: &'a Buffer,
    layout: &'a Layout,
    splits: usize,
    /// The rows of a batch that they cover.
    slice: usize,
}

pub struct Staged {
    stages: Vec<Stage>,
    slice: usize,
    /// Whether what the feeds wrote in the first step serves every step.
    fed_once: bool,
    reduce: Option<(Launch, Reduce)>,
    update: (Launch, Update),
}

/// How a small network's batch is spread over workgroups.
pub struct Tall<'a> {
    small: &'a Small,
    /// The most in a cohort.
    pub members: usize,
    lanes: usize,
    rows_per_lane: usize,
    splits: usize,
    partials: Buffer,
}

impl<'a> Tall<'a> {
    pub fn new(Setting { gpu, job, .. }: &Setting, small: &'a Small) -> Result<Self> {
        let (tuning, lanes) = (&gpu.tuning, small.lanes(&gpu.tuning, job.batch));
        let wanted = (job.members.len() * job.batch / tuning.busy).max(8);
        let rows_per_lane = even_length(job.batch.div_ceil(lanes), wanted.min(small.most_rows_per_lane(tuning)));
        let copies = tuning.scratch / small.layout.words().max(Member::WORDS);
        let splits = even_length(job.batch.div_ceil(lanes * rows_per_lane), copies.min(MOST_SPLITS));
        let members = even_length(job.members.len(), copies / splits);
        let partials = gpu.buffer(members * splits * small.layout.words())?;
        Ok(Self { small, members, lanes, rows_per_lane, splits, partials })
    }
}

impl Staged {
    pub fn layered(setting: &Setting, path: &Layered, cohort: &Cohort) -> Result<Self> {
        let Setting { gpu, job, rows, .. } = setting;
        let mut feeds = Vec::new();
        for page in &rows.pages {
            let params = Batches { members: cohort.count, positions: path.rows, ..page.params };
            let bindings = page.bindings(&cohort.members, &[Write(&path.values[0]), Write(&path.targets)]);
            let load = Load { invocations: cohort.count * path.rows * params.inputs.div_ceil(4), operations: 200 };
            feeds.push((gpu.launch(&kernels::gather(&gpu.tuning), &bindings, &params, load)?, params));
        }
        let rest = path.gradient(&cohort.weights, cohort.count, &rows.class_weights, None)?;
        let partials = Partials { buffer: &path.partials, layout: &path.layout, splits: path.splits, slice: path.rows };
        let whole_batches = job.members.iter().all(|member| member.count <= job.batch);
        let fed_once = whole_batches && job.batch <= path.rows && cohort.count == job.members.len();
        Ok(Self { fed_once, ..Self::new(setting, cohort, vec![Stage { feeds, rest }], &partials)? })
    }

    pub fn tall(setting: &Setting, tall: &Tall, cohort: &Cohort) -> Result<Self> {
        let Tall { small, lanes, rows_per_lane, splits, .. } = *tall;
        let slice = splits * lanes * rows_per_lane;
        let partials = Partials { buffer: &tall.partials, layout: &small.layout, splits, slice };
        let (kernel, operations) = (kernels::small_gradient(small, lanes), small.gradient_operations(rows_per_lane));
        Self::fused(setting, cohort, &kernel, operations, &partials, &[])
    }

    pub fn medium(setting: &Setting, medium: &Medium, cohort: &Cohort) -> Result<Self> {
        let (gpu, layout, splits) = (setting.gpu, &medium.layout, setting.job.batch.div_ceil(medium.rows));
        let (buffer, layers) = (&gpu.buffer(cohort.count * splits * layout.words())?, gpu.upload(&medium.layers())?);
        let (kernel, partials) =
            (kernels::medium_gradient(medium), Partials { buffer, layout, splits, slice: splits * medium.rows });
        let operations = 20 * medium.rows * layout.words() / kernel.lanes() + 1000;
        Self::fused(setting, cohort, &kernel, operations, &partials, &[Read(&layers)])
    }

    /// With a kernel whose every workgroup finds the rows of one split, and leaves their partial gradient.
    fn fused(
        setting: &Setting,
        cohort: &Cohort,
        kernel: &Variant,
        operations: usize,
        partials: &Partials,
        further: &[Binding],
    ) -> Result<Self> {
        let (splits, mut stages) = (partials.splits, Vec::new());
        let others =
            [&[Read(&setting.rows.class_weights), Read(&cohort.weights), Write(partials.buffer)], further].concat();
        let load = Load { invocations: cohort.count * splits * kernel.lanes(), operations };
        for page in &setting.rows.pages {
            let params = Batches { positions: partials.slice / splits, splits, ..page.params };
            let feed = setting.gpu.launch(kernel, &page.bindings(&cohort.members, &others), &params, load)?;
            stages.push(Stage { feeds: vec![(feed, params)], rest: Vec::new() });
        }
        Self::new(setting, cohort, stages, partials)
    }

    fn new(setting: &Setting, cohort: &Cohort, stages: Vec<Stage>, partials: &Partials) -> Result<Self> {
        let Setting { gpu, job, rows, adam } = setting;
        let (members, &Layout { quads, matrix_quads, .. }) = (cohort.count, partials.layout);
        let (mut sums, mut splits, mut reduction) = (partials.buffer.clone(), partials.splits, None);
        if splits > FEW_SPLITS || stages.len() > 1 || job.batch > partials.slice {
            let params = Reduce { members, quads, splits, parts: splits.isqrt(), adds: false };
            (sums, splits) = (gpu.buffer(members * params.parts * 4 * quads)?, params.parts);
            reduction = Some((reduce(gpu, partials.buffer, &sums, params)?, params));
        }
        let Batches { batch, momentum, .. } = rows.pages[0].params;
        let params = Update { members, quads, matrix_quads, splits, batch, momentum, ..Update::default() };
        let bindings = [&[Read(&cohort.members), Read(&sums)][..], &cohort.state()].concat();
        let load = Load { invocations: members * quads, operations: 100 * (splits + 6) };
        let update = (gpu.launch(&kernels::update(&gpu.tuning, *adam), &bindings, &params, load)?, params);
        Ok(Self { stages, slice: partials.slice, fed_once: false, reduce: reduction, update })
    }
}

impl Steps for Staged {
    fn record(&self, work: &mut Work, first: u64, steps: &[Step]) -> Result<()> {
        let (update, of_update) = &self.update;
        for (step, &Step { pace, unbias }) in (first..).zip(steps) {
            let slices = (0..of_update.batch).step_by(self.slice);
            let stages = slices.flat_map(|first_position| self.stages.iter().map(move |stage| (first_position, stage)));
            for (number, (first_position, stage)) in stages.enumerate() {
                for (feed, params) in stage.feeds.iter().filter(|_| step == 0 || !self.fed_once) {
                    work.run_with(feed, &Batches { step, first_position, ..*params })?;
                }
                work.run(&stage.rest)?;
                if let Some((reduce, params)) = &self.reduce {
                    work.run_with(reduce, &Reduce { adds: number > 0, ..*params })?;
                }
            }
            work.run_with(update, &Update { step, pace, unbias, ..*of_update })?;
        }
        Ok(())
    }
}
