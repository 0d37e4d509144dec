//! Tables as people save them, and their encoding into a [`Dataset`](crate::Dataset).
//!
//! ```
//! use gridprop::table::{EncodeOptions, Encoding, ReadOptions, Source, Table};
//!
//! let text = "height;colour;ripe\n1,5;red;yes\n2,25;green;no\n;red;yes\n3;blue;no\n";
//! let table = Table::from_source(Source::new("fruit.csv", text.as_bytes()), &ReadOptions::default())?;
//! let (encoding, encoded) = Encoding::learn(table, &EncodeOptions::default())?;
//! assert_eq!(encoding.labels(), ["no", "yes"]);
//! assert_eq!(encoding.input_names(), ["height", "colour=blue", "colour=green", "colour=red"]);
//! assert_eq!(encoded.data.rows(), 4);
//! # Ok::<(), gridprop::Error>(())
//! ```

mod cells;
mod encode;
mod places;
mod read;
mod words;

pub use cells::Table;
pub use encode::{Batch, Batches, EncodeOptions, Encoded, Encoding, Feature, Purpose, Scale};
pub use read::{ReadOptions, Source};
pub use words::Decimal;
