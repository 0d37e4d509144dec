//! Training, on any backend.

use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::network::Network;

pub(crate) fn check_trainable(network: &Network, data: &Dataset) -> Result<()> {
    ensure!(!network.is_skip(), Options, "the skip network serves posteriors; backpropagation takes Network::new");
    data.check_fits(network)
}
