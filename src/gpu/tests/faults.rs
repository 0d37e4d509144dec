//! Faults injected into every kind of call, and threads that share a device.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use super::{fresh_gpu, rows_for, shared_gpu, uniform};
use crate::backend::{Backend, Job};
use crate::gpu::Gpu;
use crate::*;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Lost,
    OutOfMemory,
    Invalid,
    Dropped,
}

/// A fault that waits for one dispatch.
pub struct Sabotage {
    fault: Fault,
    dispatches_left: AtomicIsize,
}

/// The workgroups that are really dispatched in place of `groups`.
pub fn tamper(gpu: &Gpu, groups: usize) -> usize {
    let is_due = |sabotage: &&Arc<Sabotage>| groups > 0 && sabotage.dispatches_left.fetch_sub(1, Relaxed) == 0;
    match gpu.sabotage.as_ref().filter(is_due).map(|sabotage| sabotage.fault) {
        Some(Fault::Lost) => gpu.context.device.destroy(),
        Some(Fault::OutOfMemory) => exhaust_memory(&gpu.context.device),
        Some(Fault::Invalid) => return u32::MAX as usize,
        Some(Fault::Dropped) => return groups - 1,
        None => {}
    }
    groups
}

/// Asks for a texture of 128 GiB or more, since no buffer may be large enough to fail.
fn exhaust_memory(device: &wgpu::Device) {
    let side = device.limits().max_texture_dimension_3d;
    drop(device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: side },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D3,
        format: wgpu::TextureFormat::Rgba32Float,
        usage: wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }));
}

fn sabotaged(gpu: &Gpu, fault: Fault, after: isize) -> Gpu {
    Gpu { sabotage: Some(Arc::new(Sabotage { fault, dispatches_left: after.into() })), ..gpu.clone() }
}

fn tiny() -> Network {
    Network::new(&[2, 3, 1]).unwrap()
}

fn skip_grid() -> Grid {
    Grid::parse(&Network::skip(), &["-1:0.25:1"]).unwrap()
}

const CALLS: usize = 6;

/// One of each kind of call, and some of its results.
fn call(trainer: &Trainer, kind: usize) -> Result<Vec<f64>> {
    let (network, weights) = (tiny(), uniform((1, 13), 1.0));
    let (data, model) = (rows_for(&network, 100), Model::single(network.clone(), weights.row(0).to_owned())?);
    let posterior = |method| trainer.posterior(&skip_grid(), &data, &PosteriorOptions { method, ..Default::default() });
    let training = TrainOptions { epochs: 20, ..Default::default() };
    Ok(match kind {
        0 => trainer.forward(&network, weights.row(0), data.x().view())?.into_iter().collect(),
        1 => trainer.gradients(&network, weights.row(0), &data)?.gradient.to_vec(),
        2 => trainer.predict(&model, data.x().view())?.probabilities.into_iter().map(f64::from).collect(),
        3 => trainer.train(&network, &data, &training)?.model.weights().iter().copied().collect(),
        4 => posterior(Method::Direct)?.marginals.concat(),
        _ => posterior(Method::Factored)?.marginals.concat(),
    })
}

#[track_caller]
fn assert_device_error(result: Result<Vec<f64>>, naming: &str) {
    assert!(matches!(&result, Err(Error::Device(why)) if why.contains(naming)), "{naming}: {result:?}");
}

#[test]
fn a_passing_fault_fails_its_call_and_no_other() {
    let Some(gpu) = shared_gpu() else { return };
    for kind in 0..CALLS {
        let expected = call(&Trainer::on(gpu.clone()), kind).unwrap();
        for (fault, naming) in
            [(Fault::OutOfMemory, "memory"), (Fault::Invalid, "rejected"), (Fault::Dropped, "dropped")]
        {
            let trainer = Trainer::on(sabotaged(&gpu, fault, 0));
            assert_device_error(call(&trainer, kind), naming);
            assert_eq!(call(&trainer, kind).unwrap(), expected);
        }
    }
}

#[test]
fn a_lost_device_fails_every_later_call() {
    for (kind, after) in [(1, 3), (3, 0), (5, 2)] {
        let Some(gpu) = fresh_gpu() else { return };
        let trainer = Trainer::on(sabotaged(&gpu, Fault::Lost, after));
        assert_device_error(call(&trainer, kind), "lost");
        (0..CALLS).for_each(|kind| assert_device_error(call(&trainer, kind), "lost"));
    }
}

#[test]
fn eight_threads_share_one_device() {
    let Some(trainer) = shared_gpu().map(Trainer::on) else { return };
    let expected: Vec<_> = (0..CALLS).map(|kind| call(&trainer, kind).unwrap()).collect();
    let (trainer, expected) = (&trainer, &expected);
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let kinds = (thread..thread + 3 * CALLS).map(|turn| turn % CALLS);
            scope.spawn(move || kinds.for_each(|kind| assert_eq!(call(trainer, kind).unwrap(), expected[kind])));
        }
    });
}

/// `Trainer::auto`, with a GPU that passes for hardware and fails in mid-job.
fn auto_that_fails(fault: Fault) -> Option<Trainer> {
    let mut gpu = fresh_gpu()?;
    Arc::get_mut(&mut gpu.context).unwrap().adapter.kind = AdapterKind::Discrete;
    Some(Trainer::choosing(move || Ok(sabotaged(&gpu.layered(), fault, 4))))
}

/// Runs `job` as one that is long enough for the GPU, and checks that it moved to the CPU and said so.
fn carried_on<T>(auto: &Trainer, mut job: impl FnMut(&dyn Backend) -> Result<T>) -> T {
    let mut tried = Vec::new();
    let result = auto.on_backend(60.0, |backend| {
        tried.push(backend.device().backend);
        job(backend)
    });
    assert_eq!(tried, [BackendKind::Gpu, auto.device().backend]);
    assert_eq!(auto.device(), Trainer::cpu().device());
    assert!(auto.warnings()[0].contains("on the CPU"));
    result.unwrap()
}

#[test]
fn auto_carries_on_on_the_cpu() {
    let (network, data) = (tiny(), rows_for(&tiny(), 100));
    let Some(auto) = auto_that_fails(Fault::Lost) else { return };
    let options = TrainOptions { epochs: 20, ..Default::default() };
    let job = Job::new(&network, &data, &options).unwrap();
    let trained = carried_on(&auto, |backend| train::train(backend, &job, &options, &mut progress::carry_on));
    assert_eq!(trained, Trainer::cpu().train(&network, &data, &options).unwrap());

    let (auto, grid, options) = (auto_that_fails(Fault::Dropped).unwrap(), skip_grid(), PosteriorOptions::default());
    let mut run = PosteriorRun::new(&grid, &data, &options, Shard::WHOLE).unwrap();
    carried_on(&auto, |backend| run.advance_on(backend, &mut |_, _| ControlFlow::Continue(())));
    let expected = Trainer::cpu().posterior(&grid, &data, &options).unwrap();
    assert!((auto.finish(&run).unwrap().log_evidence - expected.log_evidence).abs() < 1e-4);
}
