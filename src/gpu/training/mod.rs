//! Training. Rows, weights and optimiser state stay on the device, and nothing is uploaded or read back per step.

mod on_chip;
mod rows;
mod staged;

use ndarray::{Array2, s};
use wgpu::Buffer;

use super::Gpu;
use super::context::Binding::{self, Write};
use super::layered::{Layered, Purpose};
use super::layout::Layout;
use super::medium::Medium;
use super::params::Member;
use super::small::Small;
use super::work::Work;
use crate::backend::{Job, Session};
use crate::error::Result;
use crate::optimizer::{Optimizer, Step};
use crate::pieces::pieces;
use on_chip::OnChip;
use rows::JobRows;
use staged::{Staged, Tall};

pub struct Training<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    layout: Layout,
    cohorts: Vec<(Cohort, Box<dyn Steps>)>,
}

/// A job, with its rows on the device.
struct Setting<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    rows: JobRows,
    adam: bool,
}

/// As many members as share one dispatch.
struct Cohort {
    count: usize,
    /// Of the member that takes most.
    steps: u64,
    members: Buffer,
    weights: Buffer,
    moments: [Buffer; 2],
}

impl Cohort {
    /// What a step changes.
    fn state(&self) -> [Binding<'_>; 3] {
        [Write(&self.weights), Write(&self.moments[0]), Write(&self.moments[1])]
    }
}

/// The kernels that move one cohort.
trait Steps {
    fn record(&self, work: &mut Work, first: u64, steps: &[Step]) -> Result<()>;
}

impl<'a> Training<'a> {
    pub fn new(gpu: &'a Gpu, job: &'a Job<'a>) -> Result<Self> {
        let setting = Setting { gpu, job, rows: JobRows::new(gpu, job)?, adam: job.optimizer == Optimizer::Adam };
        let Some(small) = Small::new(&gpu.tuning, job.network) else {
            if let Some(medium) = Medium::new(&gpu.tuning, job.network, job.members.len(), job.batch) {
                return setting.start(&medium.layout, job.members.len(), |all| Staged::medium(&setting, &medium, all));
            }
            let path = Layered::new(gpu, job.network, job.members.len(), job.batch, Purpose::Gradient)?;
            return setting.start(&path.layout, path.members, |cohort| Staged::layered(&setting, &path, cohort));
        };
        if OnChip::suits(&setting, &small) {
            let members = gpu.tuning.scratch / small.layout.words().max(Member::WORDS);
            return setting.start(&small.layout, members, |cohort| OnChip::new(&setting, &small, cohort));
        }
        let tall = Tall::new(&setting, &small)?;
        setting.start(&small.layout, tall.members, |cohort| Staged::tall(&setting, &tall, cohort))
    }
}

impl<'a> Setting<'a> {
    fn start<S: Steps + 'static>(
        &self,
        layout: &Layout,
        cohort_size: usize,
        steps: impl Fn(&Cohort) -> Result<S>,
    ) -> Result<Training<'a>> {
        let (gpu, job, mut cohorts) = (self.gpu, self.job, Vec::<(_, Box<dyn Steps>)>::new());
        for members in pieces(0..job.members.len(), cohort_size) {
            let words = members.len() * layout.words();
            let cohort = Cohort {
                count: members.len(),
                steps: job.members[members.clone()].iter().map(|member| member.steps).max().unwrap_or(0),
                members: gpu.upload(&self.rows.members[members.start * Member::WORDS..members.end * Member::WORDS])?,
                weights: gpu.upload(&layout.pack(job.weights.slice(s![members, ..])))?,
                moments: [gpu.buffer(words)?, gpu.buffer(if self.adam { words } else { 0 })?],
            };
            let steps = Box::new(steps(&cohort)?);
            cohorts.push((cohort, steps));
        }
        Ok(Training { gpu, job, layout: layout.clone(), cohorts })
    }
}

impl Session for Training<'_> {
    fn run(&mut self, first: u64, steps: &[Step]) -> Result<()> {
        self.gpu.context.guarded(|| {
            let mut work = self.gpu.work()?;
            for (cohort, kernels) in &self.cohorts {
                let left = cohort.steps.saturating_sub(first) as usize;
                kernels.record(&mut work, first, &steps[..steps.len().min(left)])?;
            }
            work.finish(&[]).map(drop)
        })
    }

    fn weights(&mut self) -> Result<Array2<f64>> {
        let wanted = self.cohorts.iter().map(|(cohort, _)| (&cohort.weights, cohort.count * self.layout.words()));
        let results = self.gpu.context.guarded(|| self.gpu.work()?.finish(&wanted.collect::<Vec<_>>()))?;
        let mut weights = Vec::with_capacity(self.job.weights.len());
        (0..self.cohorts.len()).flat_map(|part| self.layout.unpack(results.part(part))).for_each(|w| weights.push(w));
        Ok(Array2::from_shape_vec(self.job.weights.dim(), weights).expect("a weight vector per member"))
    }
}
