//! A job's rows on the device, in pages that each fit a binding. See shaders/include/rows.wgsl.

use std::collections::HashMap;

use wgpu::Buffer;

use crate::backend::{Job, JobMember};
use crate::error::{Result, ensure};
use crate::gpu::Gpu;
use crate::gpu::context::Binding::{self, Read};
use crate::gpu::params::{Batches, Member, Params};
use crate::gpu::passes::rows_of;
use crate::optimizer::Optimizer;
use crate::pieces::pieces;

/// The `list` of a member that trains on every row.
const NONE: usize = u32::MAX as usize;

pub struct JobRows {
    /// Each page of the data with each page of the members' lists.
    pub pages: Vec<Page>,
    /// [`Member::WORDS`] for each member.
    pub members: Vec<u32>,
    pub class_weights: Buffer,
}

pub struct Page {
    lists: Buffer,
    x: Buffer,
    targets: Buffer,
    /// The fields that describe the job and the page.
    pub params: Batches,
}

impl Page {
    /// The bindings of a kernel that finds its own rows, and then its others.
    pub fn bindings<'a>(&'a self, members: &'a Buffer, others: &[Binding<'a>]) -> Vec<Binding<'a>> {
        [&[Read(members), Read(&self.lists), Read(&self.x), Read(&self.targets)], others].concat()
    }
}

impl JobRows {
    pub fn new(gpu: &Gpu, job: &Job) -> Result<Self> {
        let (mut listed, mut starts, mut members) = (Vec::new(), HashMap::new(), Vec::new());
        for member in &job.members {
            let list = member.rows.as_ref().map_or(NONE, |rows| {
                *starts.entry(rows.as_ptr()).or_insert_with(|| {
                    listed.extend_from_slice(rows);
                    listed.len() - rows.len()
                })
            });
            ensure!(listed.len() < NONE, Device, "the members' lists of rows are too long to number in 32 bits");
            let JobMember { rate, decay, count, steps, key, .. } = *member;
            Member { rate, decay, list, count, steps, key }.append_to(&mut members);
        }
        let list_page =
            |places: std::ops::Range<usize>| Ok((places.clone(), gpu.upload(listed.get(places).unwrap_or_default())?));
        let lists: Vec<_> = pieces(0..listed.len().max(1), gpu.tuning.binding).map(list_page).collect::<Result<_>>()?;

        let momentum = if let Optimizer::Sgd { momentum } = job.optimizer { momentum } else { 0.0 };
        let (inputs, x, t) = (job.data.inputs(), job.data.x.single(), job.data.t.single());
        let of_job = Batches { batch: job.batch, shuffle: job.shuffle, inputs, momentum, ..Batches::default() };
        let mut pages = Vec::new();
        for rows in pieces(0..job.data.rows(), (gpu.tuning.binding / inputs).max(1)) {
            let (x, targets) = (gpu.upload(rows_of(&x, inputs, &rows))?, gpu.upload(&t[rows.clone()])?);
            let of_rows = Batches { first_row: rows.start, rows: rows.len(), ..of_job };
            pages.extend(lists.iter().map(|(places, lists)| Page {
                lists: lists.clone(),
                x: x.clone(),
                targets: targets.clone(),
                params: Batches { first_listed: places.start, listed: places.len(), ..of_rows },
            }));
        }
        let class_weights: Vec<f32> = job.class_weights.iter().map(|&weight| weight as f32).collect();
        Ok(Self { pages, members, class_weights: gpu.upload(&class_weights)? })
    }
}
