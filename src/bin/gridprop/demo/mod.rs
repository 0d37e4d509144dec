//! `gridprop demo`: the rings and teacher examples, from no files.

mod rings;
mod teachers;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use gridprop::{Dataset, Error, Grid, Network, Prior, files};
use ndarray::ArrayView1;
use serde_json::json;

use crate::output::Aligned;
use crate::report::{self, ESTIMATES};
use crate::session::{ComputeFlags, Session};
use crate::{paths, progress};
pub use rings::Rings;
pub use teachers::Study;
use teachers::{School, Targets};

/// The tables that `--save` writes.
const TABLES: [&str; 3] = ["rings.csv", "teacher.csv", "teacher-test.csv"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gridprop demo --report demo.html
  gridprop demo --targets soft --sizes 4,16,64 --prior normal:0.5 --save tables")]
pub struct Args {
    /// Rows of the rings
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = at_least(2))]
    rows: usize,
    /// Steps of gradient descent on them
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = at_least(1))]
    steps: usize,
    /// Teachers to average over
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = at_least(2))]
    teachers: usize,
    /// Training rows that each teacher labels
    #[arg(long, value_name = "A,B", default_value = "2,4,8,16,32,64,128", value_delimiter = ',')]
    #[arg(value_parser = at_least(1))]
    sizes: Vec<usize>,
    /// Fresh rows to score each posterior on
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = at_least(1))]
    test_rows: usize,
    /// The kinds of training target
    #[arg(long, value_enum, value_name = "A,B", default_value = "sampled,soft", value_delimiter = ',')]
    targets: Vec<Targets>,
    /// The prior over each weight's values
    #[arg(long, value_name = "uniform|normal:SD|laplace:SCALE", default_value_t)]
    prior: Prior,
    /// Write the rings, and the first teacher's training and test rows, into this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Write a page of figures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    compute: ComputeFlags,
}

fn at_least(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=gridprop::limits::GENERATED_ROWS as u64)
}

pub fn run(mut args: Args) -> Result<()> {
    args.sizes.sort_unstable();
    args.sizes.dedup();
    args.check_paths()?;
    let session = args.compute.start()?;
    let grid = Grid::parse(&Network::skip(), &["-1:0.25:1"])?.with_prior(args.prior)?;
    let school = School {
        trainer: &session.trainer,
        grid,
        teachers: args.teachers,
        test_rows: args.test_rows,
        seed: session.seed,
    };

    let train =
        |trainer: &_| Rings::train(trainer, args.rows, args.steps, session.seed, &mut session.meter("training"));
    let rings = session.computing(train)?;
    if let Some(folder) = &args.save {
        let teacher = school.teacher(0, args.sizes[args.sizes.len() - 1], args.targets[0])?;
        save(folder, [&rings.data, &teacher.train, &teacher.test])?;
        session.note(format!("wrote {} into {}", TABLES.join(", "), folder.display()));
    }
    let studies = session.computing(|_| args.studies(&session, &school))?;
    if let Some(path) = &args.report {
        let page = || report::demo::html(&session.trainer, &rings, &studies, args.settings(&session));
        files::write(path, progress::busy("drawing", session.quiet, page)?)?;
    }

    let [first_cost, cost] = rings.costs();
    let object = json!({
        "rings": { "rows": args.rows, "steps": args.steps, "first_cost": first_cost, "cost": cost, "test": rings.test },
        "teacher": { "teachers": args.teachers, "prior": args.prior.to_string(), "error_per_bit": studies },
    });
    session.finish(object, args.summary(&rings, &studies)?)
}

impl Args {
    fn check_paths(&self) -> Result<()> {
        if let Some(folder) = &self.save {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        let tables = TABLES.map(|name| Some(self.save.as_ref()?.join(name)));
        let outputs: Vec<_> = tables.iter().map(|path| ("--save", path)).chain([("--report", &self.report)]).collect();
        paths::check(None::<&Path>, &outputs)
    }

    fn studies(&self, session: &Session, school: &School) -> Result<Vec<Study>> {
        let (mut meter, mut done) = (session.meter("teachers"), 0);
        let total = self.targets.len() as f64 * self.sizes.len() as f64 * self.teachers as f64;
        let mut finished = |posteriors: usize| {
            done += posteriors;
            Ok(meter.count(done as f64, total, "posteriors").continue_value().ok_or(Error::Cancelled)?)
        };
        self.targets.iter().map(|&targets| school.study(targets, &self.sizes, &mut finished)).collect()
    }

    fn settings(&self, session: &Session) -> Vec<(&'static str, String)> {
        vec![
            ("rings", format!("{} rows, {} steps at learning rate 1", self.rows, self.steps)),
            ("teachers", format!("{}, each with {} test rows", self.teachers, self.test_rows)),
            ("grid", "-1:0.25:1".into()),
            ("prior", self.prior.to_string()),
            ("seed", session.seed.to_string()),
            ("backend", report::backend(&session.trainer)),
        ]
    }

    fn summary(&self, rings: &Rings, studies: &[Study]) -> Result<String> {
        let mut text = format!("Rings: the 2-3-1 network, by plain gradient descent on {} rows\n", self.rows);
        let mut curve = Aligned::numbers();
        let points = &rings.trained.curve;
        let shown = || points.iter().step_by((points.len() - 1).div_ceil(5));
        curve.row("step", shown().map(|point| point.epoch.round()));
        curve.row("cost", shown().map(|point| format!("{:.4}", point.cost)));
        writeln!(text, "{curve}{}\n", rings.sentence())?;

        let Self { teachers, prior, .. } = self;
        writeln!(
            text,
            "Teacher: ErrorPerBit on fresh rows, mean ± standard error over {teachers} teachers, {prior} prior"
        )?;
        for study in studies {
            let mut table = Aligned::numbers();
            table.row(format!("rows, {}", study.targets), ESTIMATES);
            for line in study.table() {
                table.row(&line[0], &line[1..]);
            }
            writeln!(text, "{table}{}\n", study.sentence())?;
        }
        Ok(text)
    }
}

/// The user chose the folder but not the names, so no file of theirs is replaced.
fn save(folder: &Path, tables: [&Dataset; 3]) -> Result<()> {
    let csv = |data: &Dataset| {
        let line = |(x, target): (ArrayView1<f64>, f64)| format!("{},{},{target}\n", x[0], x[1]);
        "x1,x2,label\n".to_owned() + &data.x().rows().into_iter().zip(data.targets()).map(line).collect::<String>()
    };
    let tables: Vec<_> = TABLES.iter().map(|name| folder.join(name)).zip(tables.map(csv)).collect();
    for (path, text) in &tables {
        let is_free = !path.is_file() || std::fs::read(path).is_ok_and(|old| old == text.as_bytes());
        ensure!(is_free, "{} already holds other rows; remove it, or --save to another folder", path.display());
    }
    Ok(tables.iter().try_for_each(|(path, text)| files::write(path, text))?)
}
