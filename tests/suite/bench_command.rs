//! `gridprop bench`, at sizes too small to say anything about speed.

use serde_json::Value;

use crate::cli::Folder;
use crate::common::gpu;

#[test]
fn every_backend_gets_a_line_per_workload() {
    let output = Folder::new().run("bench grid-6561 train-tiny predict-tiny --limit 1e-9 --json");
    let mut lines = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for (workload, unit) in [("grid-6561", "evaluations/s"), ("train-tiny", "rows/s"), ("predict-tiny", "rows/s")] {
        for backend in ["cpu", "gpu", "reference"].into_iter().filter(|&backend| backend != "gpu" || gpu().is_some()) {
            let (line, is_grid) = (lines.next().unwrap(), workload == "grid-6561");
            assert_eq!([&line["workload"], &line["backend"], &line["unit"]], [workload, backend, unit]);
            assert!(
                line["rate"].as_f64().unwrap() > 0.0 && line["device"].is_string() && line["reduced_to"].is_string()
            );
            assert_eq!(line["software"], backend == "gpu" && gpu().unwrap().device().software);
            assert_eq!(line["plain"].is_object(), backend == "gpu" || (is_grid && backend == "cpu"), "{line}");
            assert!(!is_grid || (line["points"] == 6561 && line["evaluated_points"].as_u64().unwrap() <= 6561));
        }
    }
    assert!(lines.next().is_none());
}

#[test]
fn a_named_workload_runs_whole_on_the_cpu() {
    let folder = Folder::new();
    let table = folder.run("bench grid-6561 --backend cpu --fast-only");
    assert!(table.contains("evaluations/s") && !table.contains("cut to"), "{table}");
    folder.fails("bench grid-huge", 2, "grid-fine");
}
