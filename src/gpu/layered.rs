//! The layered path: a batched GEMM for each layer's forward pass, backward pass and weight gradient.

use std::borrow::Cow;

use wgpu::Buffer;

use super::context::Binding::{self, Read, Write};
use super::kernels::{self, Variant};
use super::layout::{Layout, Placed};
use super::params::{Gemm, Logits, Reduce};
use super::tuning::Tile;
use super::work::{Launch, Load, Work};
use super::{Gpu, even_length};
use crate::error::Result;
use crate::network::{Activation, Network};

/// Rows whose gradient is summed in one f32.
const LONGEST_SPLIT: usize = 1024;
/// Fewer rows do not repay writing out a partial gradient.
const SHORTEST_SPLIT: usize = 32;
/// Splits of a gradient, and members of a mixture, that one invocation adds up.
pub const MOST_ADDED: usize = 256;

/// What a pass is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Logits of every member on the same rows.
    Forward,
    /// Gradients of each member on its own rows.
    Gradient,
}

/// The buffers for one slice of rows through a group of members. Each is members × rows × a padded width.
pub struct Layered<'g> {
    gpu: &'g Gpu,
    pub layout: Layout,
    activation: Activation,
    purpose: Purpose,
    /// The most in a group.
    pub members: usize,
    /// In a slice; whole quads.
    pub rows: usize,
    /// Parts of a slice whose gradients are summed apart.
    pub splits: usize,
    /// The inputs, then each layer's `H`.
    pub values: Vec<Buffer>,
    /// Each layer's `Ḡ`, for the summed loss.
    pub slopes: Vec<Buffer>,
    pub targets: Buffer,
    /// Members × splits × weights.
    pub partials: Buffer,
}

impl<'g> Layered<'g> {
    /// Takes as many of the rows, and then of the members, as fit.
    pub fn new(gpu: &'g Gpu, network: &Network, members: usize, rows: usize, purpose: Purpose) -> Result<Self> {
        let (layout, tuning, learns) = (Layout::padded(network), &gpu.tuning, purpose == Purpose::Gradient);
        let units: usize = layout.layers.iter().map(|layer| layer.outputs).sum();
        let (inputs, copies) = (layout.layers[0].inputs, (tuning.scratch / layout.words()).max(1));
        let room = (tuning.scratch / (inputs + units)).max(4);
        let most_rows = if learns { room.min(copies.min(MOST_ADDED) * LONGEST_SPLIT) } else { room };
        let rows = 4 * even_length(rows.div_ceil(4), most_rows / 4);
        let fewest_splits = if learns { rows.div_ceil(LONGEST_SPLIT) } else { 1 };
        let most_members = (room / rows).min(copies / fewest_splits).min(if learns { usize::MAX } else { MOST_ADDED });
        let members = even_length(members, most_members);
        let wanted = tuning.busy / (members * layout.quads.div_ceil(4));
        let splits = wanted.min(rows / SHORTEST_SPLIT).min(copies / members).min(MOST_ADDED).max(fewest_splits);

        let learning = if learns { members } else { 0 };
        let each_layer = |members: usize| layout.layers.iter().map(move |layer| members * rows * layer.outputs);
        let values = [learning.max(1) * rows * inputs].into_iter().chain(each_layer(members));
        Ok(Self {
            values: values.map(|words| gpu.buffer(words)).collect::<Result<_>>()?,
            slopes: each_layer(learning).map(|words| gpu.buffer(words)).collect::<Result<_>>()?,
            targets: gpu.buffer(learning * rows)?,
            partials: gpu.buffer(learning * splits * layout.words())?,
            gpu,
            layout,
            activation: network.activation(),
            purpose,
            members,
            rows,
            splits,
        })
    }

    pub fn last(&self) -> &Placed {
        &self.layout.layers[self.layout.layers.len() - 1]
    }

    pub fn logits(&self) -> &Buffer {
        &self.values[self.layout.layers.len()]
    }

    /// Uploads a slice of rows. Those of the last slice stay behind a short one.
    pub fn write_inputs(&self, work: &mut Work, x: &[f32]) -> Result<()> {
        let Placed { layer, inputs, .. } = self.layout.layers[0];
        let mut padded = Cow::from(x);
        if inputs != layer.inputs {
            padded = vec![0.0; x.len() / layer.inputs * inputs].into();
            let rows = padded.to_mut().chunks_mut(inputs).zip(x.chunks(layer.inputs));
            rows.for_each(|(to, from)| to[..layer.inputs].copy_from_slice(from));
        }
        work.write(&self.values[0], &padded)
    }

    fn gemm(&self, kernel: impl Fn(Tile) -> Variant, bindings: &[Binding], p: Gemm) -> Result<Launch> {
        let (p, copies) = (Gemm { k_per_split: p.k.div_ceil(p.splits), ..p }, p.members * p.splits);
        let tile = self.gpu.tuning.tile(p.m, p.n, copies);
        let operations = tile.m * tile.n * (128 * p.k_per_split + 500);
        let load = Load { invocations: copies * tile.invocations(p.m, p.n), operations };
        self.gpu.launch(&kernel(tile), bindings, &p, load)
    }

    /// Rows of width `from`, through a layer's matrix, to rows of width `to`.
    fn through(&self, placed: &Placed, members: usize, from: usize, to: usize) -> Gemm {
        Gemm {
            m: self.rows / 4,
            n: to / 4,
            k: from / 4,
            members,
            splits: 1,
            a_stride: from / 4,
            a_member: self.rows * from / 4,
            b_offset: placed.matrix / 4,
            b_stride: placed.inputs / 4,
            b_member: self.layout.quads,
            c_member: self.rows * to / 4,
            bias_offset: placed.bias / 4,
            ..Gemm::default()
        }
    }

    /// A layer's `H`; or, into a `spare` buffer, its `G`.
    pub fn forward_layer(
        &self,
        depth: usize,
        weights: &Buffer,
        members: usize,
        spare: Option<&Buffer>,
    ) -> Result<Launch> {
        let placed = &self.layout.layers[depth];
        let mut p = self.through(placed, members, placed.inputs, placed.outputs);
        p.activated = if spare.is_some() { 0 } else { placed.layer.activated };
        if depth == 0 && self.purpose == Purpose::Forward {
            p.a_member = 0;
        }
        let bindings = [Read(&self.values[depth]), Read(weights), Write(spare.unwrap_or(&self.values[depth + 1]))];
        self.gemm(|tile| kernels::forward(tile, self.activation), &bindings, p)
    }

    /// A hidden layer's `Ḡ`; or, into a `spare` buffer, its `H̄`.
    pub fn backward_layer(
        &self,
        depth: usize,
        weights: &Buffer,
        members: usize,
        spare: Option<&Buffer>,
    ) -> Result<Launch> {
        let above = &self.layout.layers[depth + 1];
        let mut p = self.through(above, members, above.outputs, above.inputs);
        p.activated = if spare.is_some() { 0 } else { self.layout.layers[depth].layer.activated };
        let (slopes, values) = (&self.slopes[depth + 1], &self.values[depth + 1]);
        let bindings = [Read(slopes), Read(weights), Read(values), Write(spare.unwrap_or(&self.slopes[depth]))];
        self.gemm(|tile| kernels::backward(tile, self.activation), &bindings, p)
    }

    fn weight_gradient(&self, depth: usize, members: usize) -> Result<Launch> {
        let Placed { inputs, outputs, matrix, bias, .. } = self.layout.layers[depth];
        let p = Gemm {
            m: outputs / 4,
            n: inputs / 4,
            k: self.rows / 4,
            members,
            splits: self.splits,
            a_stride: outputs / 4,
            a_member: self.rows * outputs / 4,
            b_stride: inputs / 4,
            b_member: self.rows * inputs / 4,
            c_offset: matrix / 4,
            c_member: self.layout.quads,
            bias_offset: bias / 4,
            ..Gemm::default()
        };
        let bindings = [Read(&self.slopes[depth]), Read(&self.values[depth]), Write(&self.partials)];
        self.gemm(kernels::weight_gradient, &bindings, p)
    }

    fn over_logits(&self, variant: &Variant, bindings: &[Binding], members: usize) -> Result<Launch> {
        let p = Logits { rows: members * self.rows, outputs: self.last().layer.outputs, stride: self.last().outputs };
        self.gpu.launch(variant, bindings, &p, Load { invocations: p.rows, operations: 100 * p.outputs })
    }

    /// From the inputs to the logits.
    pub fn forward(&self, weights: &Buffer, members: usize) -> Result<Vec<Launch>> {
        (0..self.layout.layers.len()).map(|depth| self.forward_layer(depth, weights, members, None)).collect()
    }

    /// From the logits to members × rows × classes.
    pub fn probabilities(&self, members: usize, into: &Buffer) -> Result<Launch> {
        self.over_logits(&kernels::probabilities(&self.gpu.tuning), &[Read(self.logits()), Write(into)], members)
    }

    /// From the inputs and targets to `partials`, and to a summed loss for each workgroup of rows.
    pub fn gradient(
        &self,
        weights: &Buffer,
        members: usize,
        class_weights: &Buffer,
        losses: Option<&Buffer>,
    ) -> Result<Vec<Launch>> {
        let (last, unused) = (self.layout.layers.len() - 1, self.gpu.buffer(0)?);
        let mut launches = self.forward(weights, members)?;
        let bindings = [
            Read(self.logits()),
            Read(&self.targets),
            Read(class_weights),
            Write(&self.slopes[last]),
            Write(losses.unwrap_or(&unused)),
        ];
        launches.push(self.over_logits(&kernels::loss(&self.gpu.tuning, losses.is_some()), &bindings, members)?);
        for depth in (0..=last).rev() {
            if depth < last {
                launches.push(self.backward_layer(depth, weights, members, None)?);
            }
            launches.push(self.weight_gradient(depth, members)?);
        }
        Ok(launches)
    }
}

/// Adds members × splits × quads of `partials` up into members × parts × quads of `sums`.
pub fn reduce(gpu: &Gpu, partials: &Buffer, sums: &Buffer, p: Reduce) -> Result<Launch> {
    let load = Load { invocations: p.members * p.parts * p.quads, operations: 100 * p.splits.div_ceil(p.parts) };
    gpu.launch(&kernels::reduce(&gpu.tuning), &[Read(partials), Write(sums)], &p, load)
}
