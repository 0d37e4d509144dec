//! Training: members across threads and, where there are threads to spare, each batch's shards too.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::Array2;

use super::block::{Block, unwatched};
use super::buffer::{Buffer, Shared};
use super::examples::{Examples, Upcoming};
use super::kernels::Update;
use super::layout::Layout;
use super::shards::{Shards, sum_blocks, threads_for};
use super::team;
use crate::backend::{Job, JobMember, Session};
use crate::error::Result;
use crate::optimizer::Step;
use crate::simd::LANES;

/// Weights that repay a task of their own in a step's update.
const WEIGHTS_PER_TASK: usize = 2048;
/// Turns that each thread should get in a call, so that all end at about the same time.
const TURNS_PER_THREAD: usize = 16;

pub struct Training<'a> {
    plan: Plan<'a>,
    /// Each member's weights, then its moments.
    states: Buffer,
    crews: Vec<Crew>,
}

/// What stays the same throughout a job.
struct Plan<'a> {
    job: &'a Job<'a>,
    layout: Layout,
    examples: Examples<'a>,
    shards: Shards,
    decaying: Buffer,
    state_size: usize,
}

/// The memory of the threads that work on one member at a time.
#[derive(Default)]
struct Crew {
    /// One for each shard.
    gradients: Buffer,
    hands: Vec<Hand>,
}

/// The memory of one thread.
#[repr(align(128))]
struct Hand {
    block: Block,
    totals: Vec<f64>,
    upcoming: Upcoming,
    /// Whether it has no company, and so takes every row in turn.
    alone: bool,
    /// The row list and positions that the block holds, if the next step may want the same.
    held: Option<(usize, Range<usize>)>,
}

impl<'a> Training<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let layout = Layout::backward(job.network, job.batch);
        let state_size = layout.size * (1 + Update::moments(job.optimizer));
        let mut states = Buffer::zeros(job.members.len() * state_size);
        // A fresh page that is read before it is written faults twice, and the second time stops every thread.
        states.fill(std::hint::black_box(0.0));
        states.chunks_exact_mut(state_size).zip(job.weights.rows()).for_each(|(state, w)| layout.pack(w, state));
        let mut decaying = Buffer::zeros(layout.size);
        if job.members.iter().any(|member| member.decay != 0.0) {
            layout.mark_decaying(&mut decaying);
        }
        let shards = Shards::new(job.network, &layout, job.batch, job.data.rows());
        let examples = Examples::in_single(job.data, &job.class_weights);
        Self { plan: Plan { job, layout, examples, shards, decaying, state_size }, states, crews: Vec::new() }
    }
}

impl Session for Training<'_> {
    fn run(&mut self, first: u64, steps: &[Step]) -> Result<()> {
        let (plan, end) = (&self.plan, first + steps.len() as u64);
        let members = plan.job.members.iter().zip(self.states.chunks_exact_mut(plan.state_size));
        let unfinished = members.filter(|(member, _)| member.steps > first);
        let queue: VecDeque<_> = unfinished.map(|(member, state)| (member, state, first)).collect();
        if queue.is_empty() {
            return Ok(());
        }
        let seconds = (queue.len() * steps.len()) as f64 * plan.job.network.step_seconds(plan.job.batch as f64);
        let threads = threads_for(seconds, queue.len() * plan.shards.count.max(plan.update_tasks(usize::MAX) / 8));
        let crews = threads.min(queue.len());
        self.crews.resize_with(crews, Crew::default);
        self.crews.iter_mut().for_each(|crew| crew.equip(plan, threads / crews));

        // Members take turns, so that five of them keep two threads busy to the end.
        let turns =
            if crews == 1 || crews == queue.len() { 1 } else { (TURNS_PER_THREAD * crews).div_ceil(queue.len()) };
        let (turn, queue) = (steps.len().div_ceil(turns) as u64, Mutex::new(queue));
        team::together(&mut self.crews, |_, crew| {
            let swap = |unfinished| {
                let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
                queue.extend(unfinished);
                queue.pop_front()
            };
            let mut unfinished = None;
            while let Some((member, state, from)) = swap(unfinished.take()) {
                let last = end.min(member.steps);
                let to = last.min(from + turn);
                plan.advance(crew, member, state, from, &steps[(from - first) as usize..(to - first) as usize]);
                unfinished = (to < last).then_some((member, state, to));
            }
        });
        Ok(())
    }

    fn weights(&mut self) -> Result<Array2<f64>> {
        let mut weights = Array2::zeros(self.plan.job.weights.dim());
        for (state, weights) in self.states.chunks_exact(self.plan.state_size).zip(weights.rows_mut()) {
            self.plan.layout.unpack(state, weights.into_slice().expect("a new array is in standard layout"));
        }
        Ok(weights)
    }
}

impl Crew {
    fn equip(&mut self, plan: &Plan, threads: usize) {
        if self.hands.is_empty() {
            self.gradients = Buffer::zeros(plan.shards.count * plan.layout.size);
        }
        let (upcoming, alone) = (Upcoming::default, true);
        let hand = || Hand { block: Block::new(&plan.layout), totals: vec![], upcoming: upcoming(), alone, held: None };
        self.hands.resize_with(threads, hand);
        self.hands.iter_mut().for_each(|hand| hand.alone = threads == 1);
    }
}

impl Plan<'_> {
    fn update_tasks(&self, threads: usize) -> usize {
        (self.layout.size / WEIGHTS_PER_TASK).clamp(1, threads)
    }

    /// Takes one member's steps, numbered from `first`. Each has two phases: the shards' gradients, then the update.
    fn advance(&self, crew: &mut Crew, member: &JobMember, state: &mut [f32], first: u64, steps: &[Step]) {
        let (size, kept, parts) =
            (self.layout.size, Update::moments(self.job.optimizer), self.update_tasks(crew.hands.len()));
        crew.hands.iter_mut().for_each(|hand| hand.upcoming.forget());
        let (weights, moments) = state.split_at_mut(size);
        let [weights, moments, gradients] = [weights, moments, &mut crew.gradients].map(Shared::new);
        let part_size = size.div_ceil(parts).next_multiple_of(LANES);
        team::run(&mut crew.hands, steps.len(), [self.shards.count, parts], |hand, round, phase, task| {
            let number = first + round as u64;
            if phase == 0 {
                // SAFETY: in this phase the weights are only read, and each task has a gradient of its own.
                let (weights, gradient) = unsafe { (weights.read(), gradients.write(task * size..(task + 1) * size)) };
                return self.shard_gradient(hand, member, number, task, weights, gradient);
            }
            let (start, end) = (size.min(task * part_size), size.min((task + 1) * part_size));
            // SAFETY: in this phase the gradients are only read, and each task has weights and moments of its own.
            let (gradients, weights, moments) =
                unsafe { (gradients.read(), weights.write(start..end), moments.write(start * kept..end * kept)) };
            let rows = self.job.batch_of(member, number).positions.len();
            let update = Update {
                optimizer: self.job.optimizer,
                gradients: &gradients[start..self.shards.used(rows) * size],
                stride: size,
                scale: (rows as f32).recip(),
                decay: member.decay as f32,
                decaying: &self.decaying[start..],
                rate: (member.rate * steps[round].pace) as f32,
                unbias: steps[round].unbias as f32,
            };
            update.apply(weights, moments);
        });
    }

    fn shard_gradient(
        &self,
        hand: &mut Hand,
        member: &JobMember,
        step: u64,
        shard: usize,
        weights: &[f32],
        gradient: &mut [f32],
    ) {
        let (batch, layout, Hand { block, totals, upcoming, alone, held }) =
            (self.job.batch_of(member, step), &self.layout, hand);
        let list = member.rows.as_ref().map_or(0, |rows| rows.as_ptr().addr());
        let part = self.shards.part(shard, &batch.positions);
        if !*alone {
            upcoming.forget();
        }
        let horizon = if *alone { member.count } else { part.end };
        sum_blocks(layout, part, gradient, totals, |positions, gradient, add| {
            let wanted = (member.count <= self.job.batch).then(|| (list, positions.clone()));
            if wanted.is_none() || wanted != *held {
                match batch.is_contiguous() {
                    true => block.load(&self.examples, positions),
                    false => {
                        block.load_scattered(&self.examples, upcoming.take(&self.examples, &batch, positions, horizon))
                    }
                }
                *held = wanted;
            }
            block.forward(weights, unwatched);
            block.backward(&self.examples, weights, gradient, add, unwatched);
        });
    }
}
