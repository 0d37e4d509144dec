//! A block's wild rows, whose logits are added in f64.

use fearless_simd::prelude::*;

use super::direct::multiply_in;
use super::product::{MOST_BITS, PANEL, Product};
use super::sums::{Sums, wide};
use crate::backend::Block;
use crate::simd::single;

/// Multiplies `exp(loss)` of each wild row into the products of a panel with every entry of `b`.
#[inline(always)]
pub fn multiply<S: Simd>(simd: S, block: &Block, panel: usize, products: &mut [[Product<S>; PANEL]]) {
    let wild = &block.wild;
    for strip in 0..PANEL {
        let mut logits = Vec::with_capacity(wild.t.len());
        for row in wild.a.chunks_exact(block.a.count) {
            logits.push(wide(simd, row, (panel * PANEL + strip) * S::f32s::LEN));
        }
        for (b, products) in products.iter_mut().enumerate() {
            let (mut product, mut hinges) = (products[strip], Sums::zero(simd));
            for (row, (a, &t)) in logits.iter().zip(&wild.t).enumerate() {
                let z = [a[0] + wild.b[row * block.b.count + b], a[1] + wild.b[row * block.b.count + b]];
                for (hinge, z) in hinges.0.iter_mut().zip(z) {
                    *hinge += (z * (1.0 - t)).max(z * -t);
                }
                multiply_in(&mut product, [Sums::<S>(z).single()], 1);
                if row % 64 == 63 {
                    product.carry(S::i32s::splat(simd, 0));
                }
            }
            let bits = hinges.take_bits(MOST_BITS as f32);
            product.mantissa *= single::exp_in_range::<S>(hinges.single());
            product.carry(bits);
            products[strip] = product;
        }
    }
}
