//! `--report` and `demo`.

use crate::cli::Folder;

/// The page that a command writes, checked for what every page owes.
#[track_caller]
fn page(folder: &Folder, line: &str, headings: &[&str]) -> String {
    folder.run(&format!("{line} --report page.html"));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.len() < 2_000_000, "{line}: {} bytes", page.len());
    for forbidden in ["<script", "<img", "<link", "src=\"", "href=\"http", ">NaN", "\"NaN", "NaN<", "inf<"] {
        assert!(!page.contains(forbidden), "{line}: the page holds {forbidden}");
    }
    for heading in headings.iter().chain(&["To reproduce it", "--report page.html"]) {
        assert!(page.contains(heading), "{line}: the page lacks {heading}");
    }
    page
}

const POSTERIOR: [&str; 6] = ["Bayes: ", "MAP: ", "Uncertainty: ", "ErrorPerBit", "Value of w1", "Pairs of weights"];

#[test]
fn names_and_labels_stay_text() {
    let folder = Folder::new();
    let row = |k: i32| format!("{},{},{}\n", k % 7 - 3, k % 5 - 2, ["<img>", "{{ 6*7 }}"][k as usize % 2]);
    folder.write("a&b.csv", "<script>a</script>,</svg>名前,y\n".to_owned() + &(0..30).map(row).collect::<String>());
    let page = page(&folder, "posterior a&b.csv", &POSTERIOR);
    for text in ["&lt;script&gt;a", "svg&gt;名前", "&lt;img&gt;", "{{ 6*7 }}", "a&amp;b.csv"] {
        assert!(page.contains(text), "the page lacks {text}");
    }
}

#[test]
fn odd_tables_and_grids_make_whole_pages() {
    let folder = Folder::new();
    folder.write("two.csv", "a,b,y\n0,1,0\n1,0,1\n").write("flat.csv", "a,b,y\n1e9,3,0.25\n1e9,4,0.5\n");
    page(&folder, "posterior two.csv", &POSTERIOR);
    page(&folder, "posterior flat.csv --hidden none", &POSTERIOR);
    page(&folder, "posterior two.csv --grid 1:1:1", &["ErrorPerBit"]);
    page(&folder, "posterior two.csv --features a --hidden none --grid w=-5:0.0001:5", &["Value of w1", "exact draws"]);
}

#[test]
fn training_pages_suit_their_targets() {
    let folder = Folder::new();
    let table = |label: &dyn Fn(i32) -> String| {
        "<img>,b,y\n".to_owned() + &(0..200).map(|k| format!("{},{},{}\n", k % 8, k % 5, label(k))).collect::<String>()
    };
    folder.write("two.csv", table(&|k| (k % 8 / 4).to_string()));
    folder.write("forty.csv", table(&|k| format!("<script>類{}", k % 40)));
    folder.write("soft.csv", table(&|k| format!("0.{}", k % 8 + 1)));
    let always = ["Learning curve", "Decision surface", "Calibration", "Which columns matter"];
    for (arguments, headings) in [
        ("two.csv --folds 2", ["ROC curve", "On held-out rows"]),
        ("forty.csv --folds 0 --test forty.csv", ["Confusion matrix", "On the test rows"]),
        ("soft.csv --folds 0", ["bits a row", "On the training rows"]),
    ] {
        page(&folder, &format!("train {arguments} --hidden 3 --epochs 5"), &[&always[..], &headings].concat());
    }
}

#[test]
fn the_demo_shows_that_averaging_helps_with_noise() {
    let folder = Folder::new();
    let result = folder.json("demo --teachers 30 --sizes 64,4 --test-rows 50");
    assert!(result["rings"]["cost"].as_f64().unwrap() < 0.1 && result["rings"]["first_cost"].as_f64().unwrap() > 0.5);
    let error = |targets: usize, size: usize, estimate: &str| {
        result["teacher"]["error_per_bit"][targets]["sizes"][size][estimate]["mean"].as_f64().unwrap()
    };
    assert!(error(0, 0, "bayes") < error(0, 0, "map") && error(1, 0, "map") < error(1, 0, "bayes"));
    assert!(error(0, 1, "bayes") < error(0, 0, "bayes"));
    assert!(folder.names().is_empty());
}

#[test]
fn the_demo_draws_and_saves_without_replacing_a_table() {
    let folder = Folder::new();
    let demo = "demo --teachers 2 --sizes 5,9 --steps 3 --rows 20 --targets soft --prior normal:1 --save tables";
    page(&folder, demo, &["Learning curve", "Decision surface", "With soft targets", " ± "]);
    assert_eq!(folder.json("posterior tables/teacher.csv --test tables/teacher-test.csv")["rows"], 9);
    let (summary, messages) = folder.ends(demo, 0);
    assert!(summary.contains("ErrorPerBit") && !messages.contains(['\r', '\x1b']), "a pipe gets no progress bar");

    let rings = folder.read("tables/rings.csv");
    folder.fails(&format!("{demo} --seed 1"), 1, "rings.csv already holds other rows");
    assert!(folder.read("tables/rings.csv") == rings);
}
