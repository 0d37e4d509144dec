//! Buffers, dispatches and read-back. Work is cut into short submissions, and checked to have been done.

use std::collections::VecDeque;

use bytemuck::Pod;
use futures_intrusive::channel::shared::{OneshotReceiver, oneshot_channel};
use wgpu::{Buffer, BufferUsages};

use super::Gpu;
use super::context::{Binding, Pipeline};
use super::kernels::Variant;
use super::params::{Call, Params, Words};
use crate::error::{Error, Result, ensure};
use crate::pieces::pieces;

/// Dispatches in a submission, so that the device works while the host records more.
const DISPATCHES: usize = 128;
/// Submissions that may be queued at once.
const QUEUED: usize = 3;
/// Bytes uploaded at a time, since each is held twice until it arrives.
const UPLOADED_AT_ONCE: usize = 32 << 20;
/// No binding may be smaller than one element of its array.
const SMALLEST_BUFFER: usize = 32;

/// A kernel with its buffers and parameters, ready to be dispatched any number of times.
pub struct Launch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    params: Words,
    groups: usize,
    /// Of one workgroup.
    operations: usize,
}

/// The size of a dispatch.
#[derive(Clone, Copy)]
pub struct Load {
    pub invocations: usize,
    /// Roughly the arithmetic of one invocation.
    pub operations: usize,
}

impl Gpu {
    fn allocate(&self, bytes: usize, usage: BufferUsages) -> Buffer {
        let size = bytes.max(SMALLEST_BUFFER) as u64;
        self.context.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Zeros, counted like every size here in 32-bit words.
    pub(super) fn buffer(&self, words: usize) -> Result<Buffer> {
        let (bytes, most) = (4 * words, 4 * self.tuning.binding);
        ensure!(bytes <= most, Device, "the job needs a buffer of {bytes} bytes, past the adapter's limit of {most}");
        Ok(self.allocate(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST))
    }

    pub(super) fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.buffer(size_of_val(values) / 4)?;
        for (number, bytes) in bytemuck::cast_slice(values).chunks(UPLOADED_AT_ONCE).enumerate() {
            self.context.queue.write_buffer(&buffer, (number * UPLOADED_AT_ONCE) as u64, bytes);
            if bytes.len() == UPLOADED_AT_ONCE {
                self.context.wait(self.context.submit(None)?)?;
            }
        }
        Ok(buffer)
    }

    pub(super) fn launch(
        &self,
        variant: &Variant,
        bindings: &[Binding],
        p: &impl Params,
        load: Load,
    ) -> Result<Launch> {
        let launch = |pipeline: &Pipeline| Launch {
            pipeline: pipeline.compiled.clone(),
            bindings: self.context.bind(&pipeline.layout, bindings),
            params: p.words(),
            groups: load.invocations.div_ceil(variant.lanes()),
            operations: load.operations.max(1) * variant.lanes(),
        };
        let rehearse = |pipeline: &Pipeline| {
            let mut work = self.work()?;
            work.record(&launch(pipeline), Call::new(0, p.words()), 0);
            work.finish(&[]).map(drop)
        };
        Ok(launch(&self.context.pipeline(variant, bindings, rehearse)?))
    }

    pub(super) fn work(&self) -> Result<Work<'_>> {
        // It starts at 1, so that a buffer which nothing reached can never pass.
        let receipt = self.upload(&[1u32, 0])?;
        Ok(Work {
            gpu: self,
            receipt_group: self.context.bind(&self.context.receipt_layout, &[Binding::Write(&receipt)]),
            receipt,
            groups: 1,
            pass: None,
            encoder: self.context.device.create_command_encoder(&Default::default()),
            dispatches: 0,
            operations: 0,
            queued: VecDeque::new(),
        })
    }
}

/// Dispatches that run in order, each seeing what the earlier ones wrote.
pub struct Work<'g> {
    gpu: &'g Gpu,
    /// `Receipt` of shaders/include/call.wgsl.
    receipt: Buffer,
    receipt_group: wgpu::BindGroup,
    /// What the receipt should count.
    groups: u32,
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: wgpu::CommandEncoder,
    /// Recorded since the last submission.
    dispatches: usize,
    operations: usize,
    queued: VecDeque<wgpu::SubmissionIndex>,
}

impl<'g> Work<'g> {
    pub fn run<'l>(&mut self, launches: impl IntoIterator<Item = &'l Launch>) -> Result<()> {
        launches.into_iter().try_for_each(|launch| self.dispatch(launch, launch.params))
    }

    /// Runs a launch with other parameters than its own.
    pub fn run_with(&mut self, launch: &Launch, params: &impl Params) -> Result<()> {
        self.dispatch(launch, params.words())
    }

    /// Runs a kernel that is needed only once.
    pub fn run_once(&mut self, variant: &Variant, bindings: &[Binding], p: &impl Params, load: Load) -> Result<()> {
        self.run([&self.gpu.launch(variant, bindings, p, load)?])
    }

    fn dispatch(&mut self, launch: &Launch, params: Words) -> Result<()> {
        let tuning = &self.gpu.tuning;
        let at_once = super::even_length(launch.groups, tuning.groups.min(tuning.submission / launch.operations));
        for groups in pieces(0..launch.groups, at_once) {
            if self.operations + groups.len() * launch.operations > tuning.submission || self.dispatches == DISPATCHES {
                self.flush()?;
            }
            self.record(launch, Call::new(groups.start, params), groups.len());
        }
        Ok(())
    }

    fn record(&mut self, launch: &Launch, call: Call, groups: usize) {
        let pass =
            self.pass.get_or_insert_with(|| self.encoder.begin_compute_pass(&Default::default()).forget_lifetime());
        pass.set_pipeline(&launch.pipeline);
        pass.set_bind_group(0, &self.receipt_group, &[]);
        pass.set_bind_group(1, &launch.bindings, &[]);
        pass.set_immediates(0, bytemuck::bytes_of(&call));
        self.groups = self.groups.wrapping_add(groups as u32);
        self.dispatches += 1;
        self.operations += groups * launch.operations;
        #[cfg(test)]
        let groups = super::tests::faults::tamper(self.gpu, groups);
        pass.dispatch_workgroups(groups as u32, 1, 1);
    }

    /// Overwrites the start of a buffer, after the dispatches so far and before the later ones.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, values: &[T]) -> Result<()> {
        self.flush()?;
        self.gpu.context.queue.write_buffer(buffer, 0, bytemuck::cast_slice(values));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.dispatches > 0 {
            let submission = self.send()?;
            self.queued.push_back(submission);
        }
        let surplus = self.queued.len().saturating_sub(QUEUED);
        self.queued.drain(..surplus).try_for_each(|oldest| self.gpu.context.wait(oldest))
    }

    fn send(&mut self) -> Result<wgpu::SubmissionIndex> {
        let context = &self.gpu.context;
        (self.pass, self.dispatches, self.operations) = (None, 0, 0);
        let fresh = context.device.create_command_encoder(&Default::default());
        context.submit(Some(std::mem::replace(&mut self.encoder, fresh).finish()))
    }

    /// Sends the rest, and asks for the first so many words of each of these buffers.
    pub fn submit(mut self, wanted: &[(&Buffer, usize)]) -> Result<Pending<'g>> {
        self.pass = None;
        let copy = |&(buffer, words): &(&Buffer, usize)| {
            let bytes = 4 * words as u64;
            let copy = self.gpu.allocate(4 * words, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            self.encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, bytes);
            let (sender, mapped) = oneshot_channel();
            // Nobody is listening if the call has failed meanwhile.
            self.encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, ..bytes, move |how| _ = sender.send(how));
            ReadBack { copy, bytes, mapped }
        };
        let parts = wanted.iter().chain(&[(&self.receipt, 2)]).map(copy).collect();
        Ok(Pending { submission: self.send()?, gpu: self.gpu, groups: self.groups, parts })
    }

    pub fn finish(self, wanted: &[(&Buffer, usize)]) -> Result<Results> {
        self.submit(wanted)?.wait()
    }
}

struct ReadBack {
    copy: Buffer,
    bytes: u64,
    mapped: OneshotReceiver<Result<(), wgpu::BufferAsyncError>>,
}

impl ReadBack {
    /// When threads share a device, another's poll may still be running this buffer's callback.
    async fn view(self) -> Result<wgpu::BufferView> {
        let view = self.mapped.receive().await.and_then(|how| how.ok());
        let view = view.and_then(|()| self.copy.get_mapped_range(..self.bytes).ok());
        view.ok_or_else(|| Error::Device("its results could not be read back".into()))
    }
}

/// Work that the device has been sent.
pub struct Pending<'g> {
    gpu: &'g Gpu,
    submission: wgpu::SubmissionIndex,
    groups: u32,
    /// What was asked for, and then the receipt.
    parts: Vec<ReadBack>,
}

impl Pending<'_> {
    pub fn wait(self) -> Result<Results> {
        self.gpu.context.wait(self.submission)?;
        let views = self.parts.into_iter().map(|part| pollster::block_on(part.view()));
        let results = Results(views.collect::<Result<_>>()?);
        let receipt: &[u32] = results.part(results.0.len() - 1);
        ensure!(receipt[0] == self.groups, Device, "its driver dropped work without saying so");
        ensure!(receipt[1] == 0, Device, "its driver cut a kernel's loops short");
        Ok(results)
    }
}

/// The buffers that were asked for, in order.
pub struct Results(Vec<wgpu::BufferView>);

impl Results {
    pub fn part<T: Pod>(&self, number: usize) -> &[T] {
        bytemuck::cast_slice(&self.0[number])
    }
}

/// Starts each item before it takes the results of the one before, so that host and device work at once.
pub fn overlapped<'g, T>(
    items: impl IntoIterator<Item = T>,
    mut start: impl FnMut(&T) -> Result<Pending<'g>>,
    mut take: impl FnMut(T, Results),
) -> Result<()> {
    let mut finish = |started: Option<(Pending, T)>| {
        started.map_or(Ok(()), |(pending, item)| pending.wait().map(|results| take(item, results)))
    };
    let mut earlier = None;
    for item in items {
        finish(earlier.replace((start(&item)?, item)))?;
    }
    finish(earlier)
}
