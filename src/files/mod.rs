//! Model files, PyTorch's state dicts, and writing any file whole or not at all.
//!
//! ```
//! use gridprop::{Model, Network, files::ModelFile};
//!
//! let model = Model::single(Network::new(&[2, 1])?, vec![0.5, -1.0, 0.25])?;
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.safetensors");
//! ModelFile::plain(model.clone()).save(&path)?;
//! assert_eq!(ModelFile::load(&path)?.model(), &model);
//! # Ok::<(), gridprop::Error>(())
//! ```

mod atomic;
mod model;
mod state_dict;
mod tensors;

pub use atomic::{AtomicFile, check_writable, write};
pub use model::{Fitted, ModelFile};
pub use state_dict::read_state_dict;
