//! Model files, state dicts and atomic writes.

use std::fs;

use gridprop::files::{self, AtomicFile, ModelFile};
use gridprop::table::{ReadOptions, Source};
use gridprop::{Activation, Model, Network, Result, Trainer};
use safetensors::{Dtype, tensor::TensorView};

use crate::common::{assert_close, assert_fails, networks, random_weights};

/// Written by the first release. Every later one must open them, so never write them again.
pub const TRAINED_V1: &[u8] = include_bytes!("../fixtures/trained-v1.safetensors");
pub const POSTERIOR_V1: &[u8] = include_bytes!("../fixtures/posterior-v1.safetensors");

pub fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let start = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
}

fn state_dict(tensors: &[(&str, &[usize], &[f32])]) -> Result<Model> {
    let views = tensors.iter().map(|&(name, shape, values)| {
        (name, TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(values)).unwrap())
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, safetensors::serialize(views, None).unwrap()).unwrap();
    assert_fails(ModelFile::load(&file), "not a gridprop model");
    files::read_state_dict(&file, Activation::Tanh)
}

#[test]
fn version_1_files_predict_what_pytorch_does_with_them() {
    let first_row = |file: &ModelFile, model: &Model, text: &str| {
        let mut batches =
            file.encoding().batches(Source::new("new", text.as_bytes()), &ReadOptions::default()).unwrap();
        let x = batches.next_batch().unwrap().unwrap().x;
        Trainer::reference().predict(model, x.view()).unwrap().probabilities.mapv(f64::from)
    };
    let trained = ModelFile::from_bytes(TRAINED_V1).unwrap();
    assert_eq!(trained.encoding().labels(), ["apple", "pear", "plum"]);
    let p = first_row(&trained, trained.model(), "mass,hue,firm,price\n,red,yes,$2\n");
    assert_close(&p, &[0.1000926, 0.0479689, 0.8519384], 1e-6, "trained");

    let file = ModelFile::from_bytes(POSTERIOR_V1).unwrap();
    let posterior = file.posterior().unwrap();
    let p = [&posterior.bayes, &posterior.map, &posterior.ml]
        .map(|model| first_row(&file, model, "x1,x2\n0.5,-2\n")[[0, 1]]);
    assert_close(&p, &[0.6366721, 0.6224593, 0.7063123], 1e-6, "posterior");
    assert_eq!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap(), file);
}

#[test]
fn models_come_back_to_the_bit_and_give_the_same_bytes() {
    for (seed, network) in (0..).zip(networks().into_iter().chain([Network::skip()])) {
        let weights = random_weights(&network, 3, seed) / if seed % 2 == 0 { 1.0 } else { 3.0 };
        let file = ModelFile::plain(Model::new(network, weights, vec![0.1, 0.7, 0.3]).unwrap());
        let bytes = file.to_bytes().unwrap();
        assert_eq!(ModelFile::from_bytes(&bytes).unwrap(), file);
        assert_eq!(file.to_bytes().unwrap(), bytes);
    }
}

#[test]
fn truncated_damaged_foreign_and_newer_files_are_named_as_such() {
    (0..TRAINED_V1.len()).for_each(|length| assert_fails(ModelFile::from_bytes(&TRAINED_V1[..length]), "truncated"));
    let mut flipped = TRAINED_V1.to_vec();
    *flipped.last_mut().unwrap() ^= 1;
    assert_fails(ModelFile::from_bytes(&flipped), "damaged");
    assert_fails(ModelFile::from_bytes(&replaced(TRAINED_V1, "plum", "plus")), "damaged");
    assert_fails(ModelFile::from_bytes(&replaced(TRAINED_V1, "version\":\"1", "version\":\"2")), "version 2 is newer");
    assert_fails(ModelFile::from_bytes(b"x,y\n1,2\n3,4\n"), "not a safetensors");
}

#[test]
fn state_dicts_give_weights_in_the_order_of_their_layers() {
    let last: [(&str, &[usize], &[f32]); 2] =
        [("net.10.weight", &[2, 1], &[1.0, 5.0]), ("net.10.bias", &[2], &[1.0, 6.0])];
    let first: [(&str, &[usize], &[f32]); 2] = [("net.2.weight", &[1, 2], &[1.0, 2.0]), ("net.2.bias", &[1], &[3.0])];
    let expected = Model::single(Network::new(&[2, 1, 1]).unwrap(), vec![1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
    assert_eq!(state_dict(&[last, first].concat()).unwrap(), expected);
    assert_fails(state_dict(&first[..1]), "\"net.2.bias\" is missing");
    assert_fails(state_dict(&[("1.running_mean", &[1], &[0.0])]), "Sequential");
    assert_fails(state_dict(&[("0.weight", &[1, 1], &[f32::NAN]), ("0.bias", &[1], &[0.0])]), "NaN");
    assert_fails(
        state_dict(&[first[0], first[1], ("net.4.weight", &[1, 2], &[0.0; 2]), ("net.4.bias", &[1], &[0.0])]),
        "takes 2 inputs",
    );
}

#[test]
fn an_unfinished_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    files::write(&path, "old").unwrap();
    AtomicFile::create(&path).unwrap().append(&[0; 100_000]).unwrap();
    files::check_writable(folder.path().join("other")).unwrap();
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 1));
    assert_fails(files::check_writable(&folder), "is a directory");
    assert_fails(files::check_writable(folder.path().join("absent/file")), "cannot be written");
}

#[cfg(unix)]
#[test]
fn writing_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [path, link] = ["file", "link"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    files::write(&link, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    files::write(&link, "new").unwrap();
    assert!(link.is_symlink() && fs::read(&path).unwrap() == b"new");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}
