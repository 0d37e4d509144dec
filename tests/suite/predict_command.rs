//! `predict`, `evaluate`, and what all commands share.

use std::io::Read;
use std::process::Stdio;

use gridprop::files::ModelFile;
use gridprop::ndarray::array;
use gridprop::table::{EncodeOptions, Encoding, ReadOptions, Scale, Table};
use gridprop::{Model, Network, PosteriorModel};

use crate::cli::Folder;

/// With `m`, two networks whose logits are `x` and `3x`, and `p`, a posterior of the same two.
fn folder(negative: &str, positive: &str) -> Folder {
    let folder = Folder::new();
    folder.write("train.csv", format!("x,y\n-1,{negative}\n1,{positive}\n2,{negative}\n"));
    let table = Table::read(folder.path("train.csv"), &ReadOptions::default()).unwrap();
    let options = EncodeOptions { scale: Scale::None, positive: Some(positive.into()), ..Default::default() };
    let (encoding, network) = (Encoding::learn(table, &options).unwrap().0, Network::new(&[1, 1]).unwrap());
    let bayes = Model::new(network.clone(), array![[1.0, 0.0], [3.0, 0.0]], vec![1.0, 1.0]).unwrap();
    ModelFile::new(bayes.clone(), encoding.clone()).unwrap().save(folder.path("m")).unwrap();
    let [map, ml] = [1.0, 3.0].map(|slope| Model::single(network.clone(), vec![slope, 0.0]).unwrap());
    let posterior = PosteriorModel { bayes, map, ml, omitted_mass: 0.0, monte_carlo_error: Some(0.0125) };
    ModelFile::new(posterior, encoding).unwrap().save(folder.path("p")).unwrap();
    folder
}

fn logistic(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn cells(csv: &str, column: usize) -> Vec<&str> {
    csv.lines().skip(1).map(|line| line.split(',').nth(column).unwrap()).collect()
}

#[test]
fn predictions_have_labels_probabilities_and_spread() {
    let folder = folder("no", "yes");
    folder.write("new.csv", "note;x;id\na;1,0;007\nb;-0,5;1e3\n");
    let csv = folder.run("predict m new.csv --keep id");
    assert!(csv.starts_with("id,prediction,p_no,p_yes,spread\n007,yes,"), "{csv}");
    assert_eq!((cells(&csv, 0), cells(&csv, 1)), (vec!["007", "1e3"], vec!["yes", "no"]));
    let first = |csv: &str, column| cells(csv, column)[0].parse::<f64>().unwrap();
    assert!((first(&csv, 3) - logistic(1.0).midpoint(logistic(3.0))).abs() < 1e-6);
    assert!((first(&csv, 4) - (logistic(3.0) - logistic(1.0)) / 2.0).abs() < 1e-5);
    assert_eq!(folder.run("predict m - --keep 3 < new.csv"), csv);
    assert_eq!(folder.json("predict m new.csv --keep id --out out.csv")["rows"], 2);
    assert_eq!(folder.read("out.csv"), csv.as_bytes());
    let json = folder.json("predict m new.csv");
    assert!(json["predictions"][1]["prediction"] == "no" && json["rows"] == 2, "{json}");

    for (estimate, logit) in [("map", 1.0), ("ml", 3.0)] {
        let csv = folder.run(&format!("predict p new.csv --estimate {estimate}"));
        assert!((first(&csv, 2) - logistic(logit)).abs() < 1e-6);
    }
    assert!(folder.ends("predict p new.csv", 0).1.contains("Monte Carlo error of at most 0.0125"));
    folder.fails("predict m new.csv --estimate map", 2, "posterior");
}

#[test]
fn a_table_of_one_row_or_none_is_predicted() {
    let folder = folder("no", "yes");
    folder.write("none.csv", "x\n").write("one.csv", "x\n2").write("bare.csv", "2\n");
    assert_eq!(folder.run("predict m none.csv"), "prediction,p_no,p_yes,spread\n");
    assert_eq!(folder.json("predict m none.csv")["predictions"], serde_json::json!([]));
    assert_eq!(folder.run("predict m one.csv"), folder.run("predict m bare.csv"));
}

#[test]
fn no_text_becomes_a_formula() {
    let folder = folder("-1", "=1+1");
    folder.write("new.csv", "x,@a\n-1,-2.5\n1,+A1\n1,-1+2\n1,\" =B2\"\n1,-inf\n");
    let csv = folder.run("predict m new.csv --keep @a");
    assert!(csv.starts_with("'@a,prediction,p_-1,p_=1+1,"), "{csv}");
    assert_eq!(cells(&csv, 0), ["-2.5", "'+A1", "'-1+2", "'=B2", "'-inf"]);
    assert_eq!(cells(&csv, 1)[..2], ["-1", "'=1+1"]);
}

#[test]
fn a_long_file_keeps_its_order_and_a_closed_pipe_is_quiet() {
    let folder = folder("no", "yes");
    let rows: String = (0..300_000).map(|row| format!("{row},{}.000000001\n", row % 3 - 1)).collect();
    folder.write("long.csv", format!("id,x\n{rows}"));
    let csv = folder.run("predict m long.csv --keep id");
    assert!(cells(&csv, 0).iter().map(|id| id.parse::<i32>().unwrap()).eq(0..300_000));
    assert!(cells(&csv, 1).iter().step_by(3).all(|&label| label == "no"));

    let mut command = folder.command("predict m long.csv --quiet");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn surprises_warn_and_faults_leave_the_old_output() {
    let folder = folder("no", "yes");
    folder.write("far.csv", "x,b\n500,a\n,\nNA,a\n").write("bad.csv", "x\n1\noops\n").write("other.csv", "z,w\n1,2\n");
    let (csv, remarks) = folder.ends("predict m far.csv --quiet", 0);
    assert_eq!(csv.lines().count(), 3);
    assert!(["far outside", "missing value", "empty cells"].iter().all(|what| remarks.contains(what)), "{remarks}");

    let names = folder.write("out.csv", "old").names();
    folder.fails("predict m bad.csv --out out.csv", 1, "row 2 (line 3), column \"x\"");
    folder.fails("predict m other.csv", 1, "lacks the column \"x\"");
    folder.fails("predict m far.csv --keep nope", 1, "\"nope\"");
    folder.fails("predict m far.csv --out ./far.csv", 1, "overwrite an input");
    folder.fails("predict m - --out far.csv < far.csv", 1, "overwrite an input");
    folder.fails("predict m far.csv --out m", 1, "overwrite an input");
    folder.fails("predict absent far.csv --out nowhere/out.csv", 1, "cannot be written");
    folder.fails("predict far.csv m", 1, "not a safetensors model file");
    assert_eq!((folder.read("out.csv"), folder.names()), (b"old".to_vec(), names));
}

#[test]
fn evaluate_scores_known_labels_only() {
    let folder = folder("no", "yes");
    folder.write("test.csv", "y,x\nyes,1\nno,2\n,1\nno,-1\n").write("odd.csv", "y,x\nyes,1\nmaybe,2\n");
    let scores = folder.json("evaluate p test.csv --estimate map");
    let loss = -(logistic(1.0).ln() + logistic(-2.0).ln() + logistic(1.0).ln()) / 3.0;
    assert!((scores["log_loss"].as_f64().unwrap() - loss).abs() < 1e-6, "{scores}");
    assert!(scores["accuracy"] == 2.0 / 3.0 && scores["auc"] == 0.5 && scores["rows"] == 3, "{scores}");
    assert!(scores["warnings"][0].as_str().unwrap().contains("skipped 1 row"));
    assert!(folder.run("evaluate m test.csv").contains("66.67%"));
    folder.fails("evaluate m odd.csv", 1, "does not know the label \"maybe\"");
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = Folder::new();
    let (help, script) = (folder.run("--help"), folder.run("completions bash"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(names.contains(&"predict"), "{help}");
    for name in names.iter().filter(|name| !["", "help"].contains(name)) {
        assert!(folder.run(&format!("{name} --help")).contains("Example"), "{name} has no example");
        assert!(script.contains(name));
    }
    folder.fails("", 2, "Usage");
    folder.fails("predict m", 2, "<DATA>");
    folder.fails("predict m x --threads 0", 2, "--threads");
    folder.fails("predict - -", 2, "only once");
}
