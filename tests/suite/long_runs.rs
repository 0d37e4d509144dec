//! `posterior --checkpoint`, `--shard` and `merge`.

use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::cli::Folder;
use crate::posterior_command::{assert_near, examples, numbers};

const SMALL: &str = "posterior rings.csv --hidden 2 --grid -4:2:4 --prior normal:3";
/// Many seconds of work for the reference backend, and a moment's for the CPU backend.
const LARGE: &str = "posterior rings.csv --hidden 2 --grid -3:1:3";

#[track_caller]
fn assert_same(actual: &Value, expected: &Value, tolerance: f64) {
    let results = |result: &Value| {
        ["points", "rows", "log_evidence", "mean", "marginals", "map", "ml", "test"].map(|key| numbers(&result[key]))
    };
    assert_near(&results(actual).concat(), &results(expected).concat(), tolerance, "the results");
}

/// Starts a job on one thread, and waits for its first checkpoint.
fn started(folder: &Folder, job: &str) -> Child {
    let mut command = folder.command(&format!("{job} --checkpoint saved --threads 1"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !folder.path("saved").exists() {
        assert!(child.try_wait().unwrap().is_none(), "it ended without a checkpoint");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

#[test]
fn a_killed_run_resumes_to_the_same_answer() {
    let folder = examples();
    let mut child = started(&folder, &format!("{LARGE} --backend reference"));
    child.kill().unwrap();
    child.wait().unwrap();

    let (json, notes) = folder.ends(&format!("{LARGE} --checkpoint saved --json --backend cpu --out m"), 0);
    assert!(notes.contains("resuming from saved"), "{notes}");
    let whole = folder.json(&format!("{LARGE} --backend cpu"));
    assert_same(&serde_json::from_str(&json).unwrap(), &whole, 1e-4);
    let (_, notes) = folder.ends(&format!("{LARGE} --checkpoint saved --backend reference"), 0);
    assert!(notes.contains("at 100%"), "{notes}");
}

/// Sends Ctrl-C, and checks that the command fails and says how to go on.
#[cfg(unix)]
fn interrupt(child: Child) {
    let signal = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{message}");
    assert!(message.contains("interrupted") && message.contains("resumes from saved"), "{message}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_the_same_command_carries_on() {
    let (folder, job) = (examples(), "posterior rings.csv --hidden 2 --grid -5:1:5 --backend cpu");
    interrupt(started(&folder, job));
    assert_same(&folder.json(&format!("{job} --checkpoint saved")), &folder.json(job), 1e-9);
}

#[cfg(unix)]
#[test]
fn ctrl_c_does_not_wait_for_a_slow_backend() {
    let folder = examples();
    interrupt(started(&folder, "posterior rings.csv --hidden 2 --backend reference --allow-long"));
    assert!(!gridprop::PosteriorRun::from_bytes(&folder.read("saved")).unwrap().0.is_complete());
}

#[test]
fn a_checkpoint_of_another_run_is_refused_and_untouched() {
    let folder = examples();
    folder.write("saved", "").run("posterior teacher.csv --checkpoint saved");
    let saved = folder.read("saved");
    for (arguments, naming) in [
        ("rings.csv", "other data"),
        ("teacher.csv --positive 0", "other data"),
        ("teacher.csv --grid w2=-1:0.5:1", "another grid"),
        ("teacher.csv --prior laplace:1", "another prior"),
        ("teacher.csv --hidden 1", "another network"),
        ("teacher.csv --shard 0/2 --out part", "shards"),
    ] {
        folder.fails(&format!("posterior {arguments} --checkpoint saved"), 1, naming);
        assert!(folder.read("saved") == saved);
    }
    for other in [&saved[..saved.len() / 2], b"notes that must survive"] {
        folder.write("other", other).fails("posterior teacher.csv --checkpoint other", 1, "other: it is damaged");
        assert!(folder.read("other") == other);
    }
}

#[test]
fn a_merge_gives_what_one_run_would() {
    let folder = examples();
    let files = |name: &str| format!("--out {name} --report {name}.html --draws 50 --draws-out {name}.npy");
    let whole = folder.json(&format!("{SMALL} --test teacher.csv {}", files("whole")));
    for (shard_flags, merge_flags) in [("--test teacher.csv", ""), ("", "--test teacher.csv")] {
        let shard = |index| folder.json(&format!("{SMALL} --shard {index}/3 --out {index} {shard_flags}"));
        let scored: u64 = (0..3).map(|index| shard(index)["evaluated_points"].as_u64().unwrap()).sum();
        assert_eq!(whole["evaluated_points"], scored);

        let merged = folder.json(&format!("merge 2 0 1 {merge_flags} {}", files("merged")));
        assert_same(&merged, &whole, 1e-6);
        assert_near(&numbers(&merged["marginals"]), &numbers(&whole["marginals"]), 1e-9, "marginals");
        assert_eq!(merged["warnings"], whole["warnings"]);
        assert!(folder.read("merged.npy") == folder.read("whole.npy"));
        let loss = |model: &str| numbers(&folder.json(&format!("evaluate {model} rings.csv"))["log_loss"]);
        assert_near(&loss("merged"), &loss("whole"), 1e-6, "the models' loss");
        let page = String::from_utf8(folder.read("merged.html")).unwrap();
        assert!(page.contains("for rings.csv") && page.contains("--hidden 2") && page.contains("gridprop merge"));
    }
}

#[test]
fn more_shards_than_work_still_merge() {
    let folder = examples();
    let job = "posterior teacher.csv --grid -1:2:1";
    (0..5).for_each(|index| _ = folder.run(&format!("{job} --shard {index}/5 --out {index}")));
    assert_same(&folder.json("merge 0 1 2 3 4"), &folder.json(job), 1e-9);
}

#[test]
fn a_bad_part_is_named() {
    let folder = examples();
    let table = String::from_utf8(folder.read("teacher.csv")).unwrap();
    folder.write("renamed.csv", table.replace("x1", "age"));
    for (name, arguments) in [
        ("first", "teacher.csv --shard 0/2"),
        ("second", "teacher.csv --shard 1/2"),
        ("foreign", "rings.csv --shard 1/2"),
        ("renamed", "renamed.csv --shard 1/2"),
        ("third", "teacher.csv --shard 1/3"),
        ("model", "teacher.csv"),
    ] {
        folder.run(&format!("posterior {arguments} --out {name}"));
    }
    let mut bytes = folder.read("second");
    folder.write("copy", &bytes).write("short", &bytes[..bytes.len() - 1]);
    *bytes.last_mut().unwrap() ^= 1;
    folder.write("flipped", bytes);
    for (parts, naming) in [
        ("first", "missing 1 of 2 shards: 1/2"),
        ("first absent", "absent: "),
        ("first second copy", "second and copy"),
        ("first foreign", "foreign comes from a run with other data"),
        ("first renamed", "renamed comes from a run with other columns"),
        ("first third", "third comes from a run with another number of shards"),
        ("first model", "model: it is damaged, or not"),
        ("short flipped", "short: it is damaged"),
        ("short flipped", "flipped: it is damaged"),
    ] {
        folder.fails(&format!("merge {parts} --out merged"), 1, naming);
    }
    folder.fails("merge first second --out first", 1, "overwrite");
    assert!(!folder.path("merged").exists());
}
