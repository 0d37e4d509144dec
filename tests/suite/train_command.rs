//! `gridprop train`.

use gridprop::files::ModelFile;
use gridprop::{Dataset, Network, Optimizer, TrainOptions, Trainer, synthetic};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};

use crate::cli::Folder;
use crate::common::{assert_close, random_weights};

const QUICK: &str = "train rings.csv --hidden 6 --epochs 60";

fn rings(rows: usize, seed: u64) -> Dataset<'static> {
    synthetic::rings(rows, seed).unwrap()
}

fn folder() -> Folder {
    let csv = |data: Dataset| {
        let (x, t) = (data.x(), data.targets());
        let line = |row| format!("{},{},{}\n", x[[row, 0]], x[[row, 1]], ["far", "near"][t[row] as usize]);
        format!("x,y,place\n{}", (0..data.rows()).map(line).collect::<String>())
    };
    let folder = Folder::new();
    folder.write("rings.csv", csv(rings(120, 0))).write("test.csv", csv(rings(60, 1)));
    folder
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn with_no_options_it_saves_the_model_that_it_scored() {
    let folder = folder();
    let result = folder.json("train rings.csv --test test.csv --out model.safetensors");
    assert_eq!([&result["rows"], &result["inputs"], &result["backend"]], [&json!(120), &json!(2), &json!("cpu")]);
    assert_eq!([&result["classes"], &result["warnings"]], [&json!(["far", "near"]), &json!([])]);
    assert!(number(&result["validation"]["accuracy"]) > 0.97 && number(&result["test"]["auc"]) > 0.99);
    assert!(number(&result["seconds"]["compute"]) <= number(&result["seconds"]["total"]));
    for (file, loss) in [("test.csv", &result["test"]["log_loss"]), ("rings.csv", &result["cost"])] {
        let again = folder.json(&format!("evaluate model.safetensors {file}"));
        assert_close([&number(&again["log_loss"])], [&number(loss)], 1e-5, file);
    }
}

#[test]
fn the_summary_and_the_page_show_the_baselines() {
    let folder = folder();
    let summary = folder.run(&format!("{QUICK} --report page.html"));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    for wanted in ["validation", "logistic regression", "class frequencies", "2-6-1"] {
        assert!(summary.contains(wanted) && page.contains(wanted), "no {wanted} in\n{summary}");
    }
    assert!(summary.contains(" ± ") && summary.contains("true \\ predicted") && page.contains("Learning curve"));
}

#[test]
fn a_plain_run_from_given_weights_is_exactly_as_stated() {
    let (folder, network) = (folder(), Network::new(&[2, 3, 1]).unwrap());
    let start = random_weights(&network, 1, 0);
    let values: Vec<f32> = start.iter().map(|&weight| weight as f32).collect();
    let parts = [
        ("0.weight", vec![3, 2], 0..6),
        ("0.bias", vec![3], 6..9),
        ("2.weight", vec![1, 3], 9..12),
        ("2.bias", vec![1], 12..13),
    ];
    let tensors = parts.map(|(name, shape, range)| {
        (name, TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(&values[range])).unwrap())
    });
    folder.write("start.safetensors", safetensors::serialize(tensors, None).unwrap());

    let flags = "--folds 0 --scale none --momentum 0.5 --lr 0.3 --epochs 30 --batch-size full --weight-decay 0.01";
    let result = folder.json(&format!("train rings.csv --init start.safetensors {flags} --out model.safetensors"));
    let optimizer = Optimizer::Sgd { momentum: 0.5 };
    let options =
        TrainOptions { optimizer, rate: 0.3, epochs: 30, decay: 0.01, weights: Some(start), ..Default::default() };
    let expected = Trainer::reference().train(&network, &rings(120, 0), &options).unwrap().model;
    let saved = ModelFile::load(folder.path("model.safetensors")).unwrap();
    assert_close(saved.model().weights(), expected.weights(), 1e-4, "weights");
    assert!(result["validation"].is_null() && result["test"].is_null());
    folder.fails("train rings.csv --init start.safetensors --hidden 4", 2, "--hidden");
    folder.fails("train rings.csv --init start.safetensors --features x", 1, "2 inputs");
}

#[test]
fn class_weights_are_given_by_label() {
    let wrong = |weights: &str| {
        let result = folder().json(&format!("train rings.csv --hidden none --class-weights {weights}"));
        let counts = &result["cross_validation"]["confusion"];
        [number(&counts[0][1]), number(&counts[1][0])]
    };
    assert_eq!((wrong("near=50"), wrong("far=50,near=1")), ([60.0, 0.0], [0.0, 60.0]));
}

#[test]
fn a_model_that_learned_nothing_comes_with_a_warning() {
    let (_, remarks) = folder().ends("train rings.csv --hidden none --quiet", 0);
    assert!(remarks.contains("not clearly better"), "{remarks}");
}

#[test]
fn mistakes_are_named_and_leave_no_file() {
    let folder = folder();
    for (flags, status, naming) in [
        ("--optimizer adam --momentum 0.9", 2, "--momentum"),
        ("--folds 0 --weight-decay auto", 2, "--folds 0"),
        ("--folds 1", 2, "--folds"),
        ("--lr -1", 2, "--lr"),
        ("--batch-size 0", 2, "--batch-size"),
        ("--class-weights near", 2, "--class-weights"),
        ("--class-weights close=2", 1, "far, near"),
        ("--folds 0 --optimizer sgd --lr 1e12", 1, "--lr"),
        ("--test absent.csv", 1, "absent.csv"),
        ("--report rings.csv", 1, "overwrite"),
    ] {
        folder.fails(&format!("{QUICK} {flags} --out model.safetensors"), status, naming);
    }
    assert_eq!(folder.names(), ["rings.csv", "test.csv"]);
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_saves_the_best_model_so_far() {
    use std::process::{Command, Stdio};
    use std::{fs, thread, time::Duration};

    for folds in [0, 5] {
        let folder = folder();
        let line = format!(
            "train rings.csv --hidden 6 --epochs 1000000000 --folds {folds} --backend cpu --out model.safetensors"
        );
        let mut child = folder.command(&line).stderr(Stdio::piped()).spawn().unwrap();
        // The kernel lists the signals that a process catches; SIGINT is the second bit.
        let status = format!("/proc/{}/status", child.id());
        let catches = |line: &str| {
            line.strip_prefix("SigCgt:\t").is_some_and(|mask| u64::from_str_radix(mask, 16).unwrap() & 2 != 0)
        };
        while !fs::read_to_string(&status).unwrap().lines().any(catches) {
            assert!(child.try_wait().unwrap().is_none(), "it ended by itself");
            thread::sleep(Duration::from_millis(5));
        }
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
        let ended = child.wait_with_output().unwrap();
        assert!(
            !ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains("saved the best model so far")
        );
        assert!(number(&folder.json("evaluate model.safetensors test.csv")["log_loss"]) < 0.6);
    }
}
