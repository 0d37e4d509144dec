//! What columns and labels become.

use gridprop::table::{EncodeOptions, Encoded, Encoding, Purpose, ReadOptions};
use gridprop::{Result, ndarray::array};

use crate::common::{assert_close, assert_fails};
use crate::tables::{learn, read};

fn table(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, row| text + &line(row) + "\n")
}

fn learn_with(text: &str, options: EncodeOptions) -> Result<(Encoding, Encoded)> {
    Encoding::learn(read(text, &ReadOptions::default())?, &options)
}

fn apply(encoding: &Encoding, text: &str) -> Result<Encoded> {
    encoding.encode(read(text, &ReadOptions::default())?)
}

#[test]
fn standardising_survives_tiny_scales_and_large_offsets() {
    let text = table("tiny,far,huge,y", 4, |row| format!("{row}e-200,1700000000000.{row},{row}e200,{}", row % 2));
    let data = learn(text).unwrap().1.data;
    let expected = array![-3.0, -1.0, 1.0, 3.0] / 5f64.sqrt();
    for (column, tolerance) in [(0, 1e-7), (1, 2e-3), (2, 1e-7)] {
        assert_close(data.x().column(column), &expected, tolerance, "standardised");
    }
}

#[test]
fn useless_columns_are_left_out_with_a_note_unless_asked_for() {
    let text = table("n,user_id,code,same,day,remark,x,y", 60, |row| {
        let remark = if row % 5 == 0 { format!("seen by the door at {}", row % 3) } else { String::new() };
        format!(
            "{row},{},k{row},5,2024-{:02}-{:02},{remark},{},{}",
            row * 7919 % 1000,
            row / 9 + 1,
            row % 9 + 1,
            row % 7,
            row % 2
        )
    });
    let (encoding, encoded) = learn(&text).unwrap();
    assert_eq!(encoding.input_names(), ["x"]);
    let note = encoded.notes.last().unwrap();
    assert!(["n", "user_id", "code", "same", "day", "remark"].iter().all(|name| note.contains(&format!("{name:?}"))));
    let chosen = EncodeOptions { features: vec!["same".into(), "1".into()], ..Default::default() };
    assert_eq!(learn_with(&text, chosen).unwrap().0.input_names(), ["same", "n"]);
}

#[test]
fn missing_numbers_are_filled_and_na_among_text_is_a_category() {
    let (encoding, encoded) = learn("x,area,y\n1,NA,a\n?,EU,b\n3,None,a\nNA,EU,b\n100,NA,\n").unwrap();
    assert_eq!(encoding.input_names(), ["x", "x missing", "area=EU", "area=NA", "area=None"]);
    assert_eq!(encoded.data.x().column(0), array![-1.0, 0.0, 1.0, 0.0]);
    assert_eq!(encoded.data.x().column(1), array![0.0, 1.0, 0.0, 1.0]);
    assert!(encoded.warnings[0].contains("skipped 1 row"));
}

#[test]
fn a_stray_word_among_numbers_is_an_error() {
    for (word, values) in [("twelve", 40), ("inf", 40), ("x", 2)] {
        let cell = |row: usize| if row == 11 { word.into() } else { (row * 7 % values).to_string() };
        assert_fails(
            learn(table("age,y", 40, |row| format!("{},{}", cell(row), row % 2))),
            "row 12 (line 13), column \"age\"",
        );
    }
}

#[test]
fn labels_are_sorted_merged_and_chosen() {
    let labels = |text: &str, positive: Option<&str>| {
        let options = EncodeOptions { positive: positive.map(Into::into), ..Default::default() };
        let (encoding, encoded) = learn_with(text, options).unwrap();
        (encoding.labels().join("|"), encoded.data.targets().to_vec())
    };
    assert_eq!(labels("x,y\n1,10\n2,9\n4,9.0\n", None), ("9|10".into(), vec![1.0, 0.0, 0.0]));
    assert_eq!(labels("x,y\n1,0\n2,1.0\n4,1\n", Some("0")), ("1|0".into(), vec![1.0, 0.0, 0.0]));
    assert_eq!(labels("x,y\n1,a\n2,b\n4,c\n", Some("b")), ("not b|b".into(), vec![0.0, 1.0, 0.0]));
    assert_eq!(labels("x,y\n1,NA\n2,EU\n4,AS\n", None), ("AS|EU|NA".into(), vec![2.0, 1.0, 0.0]));
    assert_eq!(labels("x,y\n1,0\n2,0.25\n4,1\n", None), ("0|1".into(), vec![0.0, 0.25, 1.0]));
    assert_eq!(learn(table("x,y", 400, |row| format!("{},{}", row % 7, row % 40))).unwrap().0.labels().len(), 40);
}

#[test]
fn continuous_and_single_targets_are_refused_by_name() {
    assert_fails(learn(table("x,price", 50, |row| format!("{},{row}.5", row % 3))), "\"price\" looks continuous");
    let age = |row: usize| 20 + row % 19 + row % 23;
    assert_fails(learn(table("x,age", 2000, |row| format!("{},{}", row % 3, age(row)))), "\"age\" looks continuous");
    let ones = "x,y\n1,1\n2,1\n";
    assert_fails(learn(ones), "\"y\" has only one class");
    let fair = learn_with(ones, EncodeOptions { purpose: Purpose::Posterior, ..Default::default() }).unwrap();
    assert_eq!(fair.1.data.targets(), array![1.0, 1.0]);
}

#[test]
fn new_rows_are_matched_by_name_and_scaled_as_in_training() {
    let (encoding, _) = learn("x,hue,y\n1,red,0\n3,blue,1\n1,green,1\n3,red,0\n").unwrap();
    let new = apply(&encoding, "y,extra,Hue,x\n0.5,7,RED,2\n1,8,pink,40\n").unwrap();
    assert_eq!(new.data.x(), array![[0.0, 0.0, 0.0, 1.0], [38.0, 0.0, 0.0, 0.0]]);
    assert_eq!(new.data.targets(), array![0.5, 1.0]);
    assert!(new.warnings[0].contains("far outside") && new.warnings[1].contains("\"pink\""), "{:?}", new.warnings);
    assert_fails(apply(&encoding, "x,y\n1,0\n"), "lacks the column \"hue\"");
    assert_fails(apply(&encoding, "x,hue,y\n1,red,2\n"), "does not know the label \"2\"");
}
