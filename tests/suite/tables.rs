//! Reading tables as people save them.

use gridprop::table::{Decimal, EncodeOptions, Encoded, Encoding, ReadOptions, Scale, Source, Table};
use gridprop::{Error, Result, limits};

use crate::common::assert_fails;

const CLEAN: &str = "size,town,mass,kind\n1.5,\"Åre, N\",-2,a\n2.25,Köln,10,b\n-0.5,Köln,7,a\n4,\"Åre, N\",1250,b\n";

pub fn read(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table> {
    Table::from_source(Source::new("t.csv", bytes.as_ref()), options)
}

pub fn learn(bytes: impl AsRef<[u8]>) -> Result<(Encoding, Encoded)> {
    Encoding::learn(read(bytes, &ReadOptions::default())?, &EncodeOptions::default())
}

/// The inputs, unscaled, row after row.
#[track_caller]
fn values(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Vec<f64> {
    let as_given = EncodeOptions { scale: Scale::None, double_precision: true, ..Default::default() };
    Encoding::learn(read(bytes, options).unwrap(), &as_given).unwrap().1.data.x().iter().copied().collect()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_result() {
    let german = "size;town;mass;kind\n1,5;Åre, N;-2;a\n2,25;Köln;10;b\n-0,5;Köln;7;a\n4;Åre, N;1.250;b\n";
    let tabs = german.replace(';', "\t");
    let texts = [
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last newline", CLEAN.trim_end().into()),
        ("byte order mark", format!("\u{feff}{CLEAN}")),
        ("titles", format!("Survey, 2024\n\nBy town,,,\n{CLEAN}")),
        ("comments", format!("# made by hand\n{CLEAN}# the end\n")),
        ("blank rows", CLEAN.replace("a\n", "a\n\n,,,\n  \n")),
        ("padding", CLEAN.replace(',', " ,  ").replace("Åre ,   N", "Åre, N")),
        ("trailing separators", CLEAN.replace('\n', ",,\n")),
        ("quoted numbers", CLEAN.replace("2.25", "\"2.25\"").replace("1250", "\"1,250\"")),
        ("exponents and signs", CLEAN.replace("1250", "+1.25E+03").replace("-2", "−2")),
        ("decomposed accents", CLEAN.replace('ö', "o\u{308}")),
        ("totals", format!("{CLEAN}Total,,1265,\n")),
        ("decimal commas", german.into()),
        ("announced", format!("sep=;\n{german}")),
        ("tabs", tabs.clone()),
    ];
    let utf16: Vec<u8> = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = german.chars().map(|c| c as u8).collect();
    let files = texts.map(|(name, text)| (name, text.into_bytes())).into_iter();
    let (encoding, clean) = learn(CLEAN).unwrap();
    assert_eq!(encoding.input_names(), ["size", "town=Åre, N", "mass"]);
    for (name, bytes) in files.chain([("UTF-16", utf16), ("Windows-1252", latin)]) {
        let (learned, encoded) = learn(bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(learned, encoding, "{name}");
        assert_eq!((encoded.data.x(), encoded.data.targets()), (clean.data.x(), clean.data.targets()), "{name}");
    }
}

#[test]
fn a_header_is_told_from_data() {
    for (text, names, rows) in [
        ("1,2,0\n3,4,1\n", "column1 column2 column3", 2),
        ("?,2,a\n3,4,b\n5,6,a\n", "column1 column2 column3", 3),
        ("red,big,yes\nred,small,no\nblue,big,no\nblue,small,yes\n", "column1 column2 column3", 4),
        ("hue,size,ripe\nred,big,yes\nred,small,no\nblue,big,no\n", "hue size ripe", 3),
        ("0,1,2\n0.5,1.5,0\n2.5,0.1,1\n", "0 1 2", 2),
        ("2021,2022,2023,class\n5,1,7,a\n2,9,3,b\n4,4,1,a\n6,2,2,b\n", "2021 2022 2023 class", 4),
        ("# x y t\n1.0e0  2 0\n 3 4 1\n", "x y t", 2),
        (",x,x\n0,1.5,0\n1,2.5,1\n", "column1 x x.3", 2),
        ("0,1,2\n0.5,1.5,2\n2.5,0.1,1\n", "0 1 2", 2),
        ("0,1,2\n5,1.5,2\n2.5,0.1,1\n", "column1 column2 column3", 3),
        ("sep=;\n1;2\n3;4\n", "column1 column2", 2),
    ] {
        let table = read(text, &ReadOptions::default()).unwrap();
        assert_eq!((table.names().join(" ").as_str(), table.rows()), (names, rows), "{text}");
    }
}

#[test]
fn thousands_are_not_taken_for_fractions() {
    let (inferred, whole) = (ReadOptions::default(), [12.0, 850.0, 7.0, 1787.0, 2500.0, 31004.0]);
    let points = "n;y\n12;a\n850;b\n7;a\n1.787;b\n2.500;a\n31.004;b\n";
    assert_eq!(values(points, &inferred), whole);
    assert_eq!(values(points.replace('.', ","), &inferred), whole);
    let unclear = "n;y\n12;a\n1.787;b\n";
    assert_fails(learn(unclear), "--decimal");
    assert_eq!(values(unclear, &ReadOptions { decimal: Some(Decimal::Point), ..inferred }), [12.0, 1.787]);
}

#[test]
fn options_override_what_is_inferred() {
    let options = ReadOptions {
        separator: Some(b':'),
        header: Some(true),
        skip_rows: Some(2),
        encoding: Some("koi8-r".into()),
        missing: vec!["-999".into(), "void".into()],
        ..Default::default()
    };
    let bytes = b"1:2\n3:4\n7:\xc1\n1:0\n-999.0:1\n3:1\n";
    assert_eq!(read(bytes, &options).unwrap().names(), ["7", "а"]);
    assert_eq!(values(bytes, &options), [1.0, 2.0, 3.0]);
}

#[test]
fn a_long_file_is_read_exactly_and_its_faults_are_placed() {
    let value = |row: usize| (row as f64).sin() * 10f64.powi(row as i32 % 9 - 3);
    let line = |row: usize| match row % 20_000 {
        7 => format!("{:e},\"two\nlines, \"\"quoted\"\"\",b\r\n\r\n", value(row)),
        _ => format!("{},\"plain\",{}\r\n", value(row), ["a", "b"][row % 2]),
    };
    let text: String = (0..200_000).map(line).collect();
    assert!(values(&text, &ReadOptions::default()).into_iter().step_by(2).eq((0..200_000).map(value)));
    assert_fails(learn(format!("{text}1.2.3,plain,a\n")), "row 200001 (line 200021), column 1: \"1.2.3\"");
    assert_fails(learn(format!("{text}1,a\n")), "line 200021: the row has 2 cells");
}

#[test]
fn npy_arrays_load_in_either_order() {
    use gridprop::ndarray::array;
    use ndarray_npy::WriteNpyExt;
    fn npy(array: impl WriteNpyExt) -> Vec<u8> {
        let mut bytes = Vec::new();
        array.write_npy(&mut bytes).unwrap();
        bytes
    }
    let by_rows = npy(array![[1.0f32, 5.0, 0.0], [f32::NAN, 6.0, 1.0], [3.0, 8.0, 1.0]]);
    let by_columns = npy(array![[1i64, 2, 3], [5, 6, 8], [0, 1, 1]].reversed_axes());
    for bytes in [by_rows, by_columns] {
        assert_eq!(values(&bytes, &ReadOptions::default()), [1.0, 5.0, 2.0, 6.0, 3.0, 8.0]);
        assert_fails(learn(&bytes[..bytes.len() - 1]), "truncated");
    }
    assert_fails(learn(npy(array![[[1.0]]])), "not rows by columns");
}

#[test]
fn what_is_no_table_is_refused_by_name() {
    for (bytes, naming) in [
        (&b""[..], "empty"),
        (b"\n \n", "empty"),
        (b"x,y\n", "no rows"),
        (b"1\n2\n", "one column"),
        (b"x,y\n1,\"a\n2,b\n", "line 2: a quote is never closed"),
        (b"x,y\n1,0\n2,1,9\n3,1\n", "line 3: the row has 3 cells"),
        (b"n,x,y\n#1,1,0\n#2,1\n#3,2,1\n#4,2,1\n", "line 3: the row has 2 cells"),
        (b"PK\x03\x04....", "workbook"),
        (b"\x1f\x8b\x08....", "gunzip"),
        (b"x\0,\0y\0\n\x001\0,\x002\0", "--encoding"),
    ] {
        assert_fails(learn(bytes), naming);
    }
}

#[test]
fn tables_past_a_limit_are_refused() {
    let endless = Table::from_source(Source::new("endless", std::io::repeat(b'7')), &ReadOptions::default());
    let wide = read("1,".repeat(limits::COLUMNS + 5), &ReadOptions::default());
    let long = read(format!("x,y\n1,a\n2,{}\n", "b".repeat(limits::CELL_BYTES + 1)), &ReadOptions::default());
    for (result, naming) in [(endless, "a row"), (wide, "columns"), (long, "a cell")] {
        assert!(matches!(result, Err(Error::TooLarge(_))), "{naming}");
        assert_fails(result, naming);
    }
    assert_fails(
        learn((0..30_003).map(|row| format!("{},c{}\n", row % 7, row / 3)).collect::<String>()),
        "10000 classes",
    );
}
