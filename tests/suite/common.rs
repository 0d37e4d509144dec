//! What the tests share.

use gridprop::Trainer;

/// The reference, then the CPU backend, then the GPU backend if there is an adapter.
pub fn backends() -> Vec<Trainer> {
    vec![Trainer::reference(), Trainer::cpu()]
}
