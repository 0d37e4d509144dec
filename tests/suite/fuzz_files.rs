//! Tables and model files, mangled at random, give a result or an error and never a panic.
//!
//! `PROPTEST_CASES=1000000 PROPTEST_RNG_SEED=2 cargo test fuzz_files` runs at length.

use gridprop::Trainer;
use gridprop::files::ModelFile;
use gridprop::table::{EncodeOptions, Encoding, Purpose, ReadOptions, Scale, Source};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::model_files::{POSTERIOR_V1, TRAINED_V1, replaced};
use crate::tables::read;

const TABLES: [&[u8]; 6] = [
    b"id,mass,hue,firm,price,fruit\n1,1.5,red,yes,$2,apple\n2,,\"a, b\",no,$3,pear\n3,2e3,red,no,$1,plum\n4,NA,x,no,$1,pear\n",
    b"Title\r\n\r\nx1;x2;t\r\n1,5;2.000;0,25\r\n-3;7;1\r\n0,125;12;0\r\n",
    b"0.12345678901234567 -20.5 1\n3 4 0\n5.5 6.25 1\n7 8 0\n",
    b"\xff\xfex\0\t\0y\0\n\x001\0\t\0a\0\n\x002\0\t\0b\0\n\0",
    b"\x93NUMPY\x01\0\x3c\0{'descr': '|u1', 'fortran_order': False, 'shape': (3, 2), }\n\x01\0\x02\x01\x05\x01",
    b"",
];

const PIECES: [&str; 36] = [
    ",",
    ";",
    "\t",
    " ",
    "\"",
    "\n",
    "\r",
    "#",
    ".",
    "-",
    "0",
    "1",
    "2",
    "9",
    "e308",
    "e-320",
    "inf",
    "NA",
    "sep=",
    "é",
    "\0",
    "\u{feff}",
    "Total",
    "$",
    "(",
    "%",
    ",,,\n",
    "# ",
    "null",
    "true",
    "[]",
    "{",
    "\\",
    "True",
    "99999999999",
    "",
];

/// Where to cut, how many bytes, and what goes there.
type Edit = (Index, usize, Vec<u8>);

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let piece = prop_oneof![9 => select(&PIECES[..]).prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec((any::<Index>(), select(&[0, 0, 1, 1, 2, 5, 30][..]), piece), 0..most)
}

fn mangled(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (place, length, piece) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + length), piece.iter().copied());
    }
    bytes
}

/// Whatever the table, any predictions are probabilities.
fn apply(file: &ModelFile, table: &[u8]) -> gridprop::Result<()> {
    let mut batches = file.encoding().batches(Source::new("new", table), &ReadOptions::default())?;
    batches.keep(&["1".into()])?;
    while let Some(batch) = batches.next_batch()? {
        let p = Trainer::reference().predict(file.model(), batch.x.view())?.probabilities;
        assert!(batch.kept.len() == p.nrows() && p.iter().all(|p| (0.0..=1.0001).contains(p)));
    }
    let labelled = file.encoding().read(Source::new("new", table), &ReadOptions::default())?;
    Trainer::reference().evaluate(file.model(), &labelled.data).map(drop)
}

fn config() -> ProptestConfig {
    let given = ProptestConfig::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..given }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn mangled_tables(
        table in select(&TABLES[..]),
        edits in edits(12),
        purpose in select(&[Purpose::Training, Purpose::GivenWeights, Purpose::Posterior][..]),
        scale in select(&[Scale::Standard, Scale::None][..]),
        header in prop::option::weighted(0.2, any::<bool>()),
        skip_rows in prop::option::weighted(0.1, 0..3usize),
    ) {
        let bytes = mangled(table, &edits);
        for model in [TRAINED_V1, POSTERIOR_V1] {
            let _ = apply(&ModelFile::from_bytes(model)?, &bytes);
        }
        let Ok(table) = read(&bytes, &ReadOptions { header, skip_rows, ..Default::default() }) else { return Ok(()) };
        if let Ok((encoding, learned)) = Encoding::learn(table.clone(), &EncodeOptions { purpose, scale, ..Default::default() }) {
            let stored: Encoding = serde_json::from_str(&serde_json::to_string(&encoding)?)?;
            let again = stored.encode(table)?.data;
            prop_assert_eq!((again.x(), again.targets()), (learned.data.x(), learned.data.targets()));
        }
    }

    #[test]
    fn mangled_model_files(kind in 0..2usize, edits in edits(4), is_checked: bool) {
        let model = [TRAINED_V1, POSTERIOR_V1][kind];
        let _ = ModelFile::from_bytes(&mangled(model, &edits));
        // With the header's length put right, and no checksum, the damage reaches the later checks.
        let model = if is_checked { model.to_vec() } else { replaced(model, "checksum", "whatever") };
        let (length, rest) = model.split_first_chunk().unwrap();
        let (header, tensors) = rest.split_at(u64::from_le_bytes(*length) as usize);
        let header = mangled(header, &edits);
        if let Ok(file) = ModelFile::from_bytes(&[&(header.len() as u64).to_le_bytes()[..], &header, tensors].concat()) {
            let _ = apply(&file, TABLES[kind]);
        }
    }

    #[test]
    fn quoted_text_comes_back_as_written(cells in prop::collection::vec("[a-c]([a-c ,;\"\n\r]{0,5}[a-c\"])?", 1..9), always: bool) {
        let quote = |cell: &String| match always || cell.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
        let text = cells.iter().fold("x1,x2,note\n".to_owned(), |text, cell| format!("{text}1,2,{}\n", quote(cell)));
        let file = ModelFile::from_bytes(POSTERIOR_V1)?;
        let mut batches = file.encoding().batches(Source::new("new", text.as_bytes()), &ReadOptions::default())?;
        batches.keep(&["note".into()])?;
        prop_assert_eq!(batches.next_batch()?.unwrap().kept, cells);
    }
}
