//! Runs that are stopped, saved, resumed, sharded and damaged.

use std::ops::ControlFlow::{Break, Continue};

use gridprop::{Error, Grid, Network, Posterior, PosteriorOptions, PosteriorRun, Prior, Shard, Trainer, synthetic};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::oracle::assert_within;
use crate::common::{assert_fails, fast_backends, uniform};

fn planned(widths: &[usize], range: &str, rows: usize, shard: Shard) -> PosteriorRun {
    let grid = Grid::parse(&Network::new(widths).unwrap(), &[range]).unwrap();
    let options =
        PosteriorOptions { draws: 40, model: true, predict_at: Some(uniform(3, 2, 2.0, 0)), ..Default::default() };
    PosteriorRun::new(&grid, &synthetic::rings(rows, 0).unwrap(), &options, shard).unwrap()
}

fn swept(trainer: &Trainer, mut run: PosteriorRun) -> PosteriorRun {
    trainer.advance(&mut run, &mut |_, _| Continue(())).unwrap();
    run
}

fn reloaded(run: &PosteriorRun) -> PosteriorRun {
    let (run, attachment) = PosteriorRun::from_bytes(&run.to_bytes(b"note")).unwrap();
    assert_eq!(attachment, b"note");
    run
}

#[track_caller]
fn assert_same(one: &Posterior, other: &Posterior, bound: f64) {
    assert_within([&one.log_evidence], [&other.log_evidence], bound, "evidence");
    assert_within(one.marginals.iter().flatten(), other.marginals.iter().flatten(), bound, "marginals");
    let [bayes, other_bayes] = [one, other].map(|posterior| &posterior.predictions.as_ref().unwrap().bayes);
    assert_within(bayes, other_bayes, bound, "predictions");
    assert_eq!((one.ml.index, one.map.index), (other.ml.index, other.map.index));
    assert_eq!(one.evaluated_points, other.evaluated_points);
}

#[test]
fn shards_merge_into_the_whole() {
    for trainer in fast_backends() {
        let run = |shard| swept(&trainer, planned(&[2, 2, 1], "-3:1.5:3", 400, shard));
        let whole = trainer.finish(&run(Shard::WHOLE)).unwrap();
        for count in [3, 64] {
            let parts = (0..count).rev().map(|index| (index.to_string(), reloaded(&run(Shard { index, count }))));
            let merged = trainer.finish(&PosteriorRun::merge(parts.collect()).unwrap()).unwrap();
            assert_same(&merged, &whole, 1e-9);
            assert_eq!(merged.draws, whole.draws);
        }
    }
}

#[test]
fn a_stopped_run_resumes_on_another_backend() {
    let (cpu, plan) = (Trainer::cpu(), || planned(&[2, 3, 1], "-5:2:5", 200, Shard::WHOLE));
    let whole = cpu.finish(&swept(&cpu, plan())).unwrap();
    for trainer in fast_backends() {
        let (mut stopped, mut resumed) = (plan(), plan());
        assert!(matches!(trainer.advance(&mut stopped, &mut |_, _| Break(())), Err(Error::Cancelled)));
        assert!(stopped.fraction_done() > 0.0);
        assert_fails(cpu.finish(&stopped), "unfinished");
        resumed.resume_from(reloaded(&stopped)).unwrap();
        let resumed = cpu.finish(&swept(&cpu, resumed)).unwrap();
        assert_same(&resumed, &whole, 1e-4);
        assert!(resumed == whole || trainer.device() != cpu.device());
    }
}

#[test]
fn a_checkpoint_of_format_version_1_resumes() {
    let (run, _) = PosteriorRun::from_bytes(include_bytes!("../../fixtures/checkpoint-v1.safetensors")).unwrap();
    assert!(!run.is_complete());
    let cpu = Trainer::cpu();
    let whole = cpu.posterior(run.grid(), &run.data(), run.options()).unwrap();
    let resumed = cpu.finish(&swept(&cpu, run)).unwrap();
    assert_within([&resumed.log_evidence], [&whole.log_evidence], 1e-5, "evidence");
    assert_within(resumed.marginals.iter().flatten(), whole.marginals.iter().flatten(), 1e-5, "marginals");
    assert_eq!((resumed.map.index, resumed.draws.nrows()), (whole.map.index, 20));
}

#[test]
fn parts_that_do_not_belong_together_are_named() {
    let part = |name: &str, index, rows| {
        (name.to_owned(), swept(&Trainer::cpu(), planned(&[2, 1], "-1:1:1", rows, Shard { index, count: 3 })))
    };
    assert_fails(PosteriorRun::merge(vec![part("a", 0, 9), part("c", 2, 9)]), "1/3");
    assert_fails(PosteriorRun::merge(vec![part("a", 0, 9), part("b", 1, 9), part("c", 1, 9)]), "b and c");
    assert_fails(PosteriorRun::merge(vec![part("a", 0, 9), part("b", 1, 8)]), "b comes from a run with other data");
    assert_fails(Trainer::cpu().finish(&part("a", 0, 9).1), "merge");

    let mut run = planned(&[2, 1], "-1:1:1", 9, Shard::WHOLE);
    assert_fails(run.resume_from(planned(&[2, 1], "-2:2:2", 9, Shard::WHOLE)), "another grid");
    let grid = run.grid().clone().with_prior(Prior::Normal(1.0)).unwrap();
    let other = PosteriorRun::new(&grid, &run.data(), run.options(), Shard::WHOLE).unwrap();
    assert_fails(run.resume_from(other), "another prior");
}

#[test]
fn damaged_bytes_are_refused_or_harmless() {
    let run = swept(&Trainer::cpu(), planned(&[2, 1], "-1:1:1", 9, Shard::WHOLE));
    let (bytes, mut random) = (run.to_bytes(b""), ChaCha8Rng::seed_from_u64(0));
    for _ in 0..std::env::var("GRIDPROP_CASES").map_or(200, |cases| cases.parse().unwrap()) {
        let mut damaged = bytes.clone();
        let within = if random.random() { 600 } else { bytes.len() };
        let place = random.random_range(0..within);
        match random.random_range(0..3) {
            0 => damaged.truncate(place),
            1 => damaged[place] = random.random(),
            _ => damaged.insert(place, random.random()),
        }
        match PosteriorRun::from_bytes(&damaged) {
            Ok((read, _)) => assert_eq!(read.to_bytes(b""), bytes),
            Err(error) => assert!(matches!(error, Error::Format(_)), "{error}"),
        }
    }
}
