//! Shuffles that need no memory, so that a kernel finds its batch's rows by itself.

/// A seeded permutation of `0..count`, in 32-bit arithmetic that WGSL repeats exactly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shuffle {
    count: u32,
    mask: u32,
    shift: u32,
    keys: [u32; 4],
}

fn hash(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

impl Shuffle {
    /// The order of `count` rows, at least one, in one epoch of the member with this key.
    pub fn new(count: u32, key: u32, epoch: u32) -> Self {
        // With fewer bits the rounds reach too few of the permutations.
        let bits = (32 - (count - 1).leading_zeros()).max(4);
        let base = hash(key ^ hash(epoch));
        let keys = [0, 1, 2, 3].map(|round| hash(base.wrapping_add(round)));
        Self { count, mask: u32::MAX >> (32 - bits), shift: bits.div_ceil(2), keys }
    }

    /// A bijection of `0..=mask`: odd multipliers and xor-shifts are both invertible.
    #[inline(always)]
    fn scramble(&self, x: u32) -> u32 {
        self.keys.iter().fold(x, |x, key| {
            let x = x.wrapping_mul((key >> 7) | 1).wrapping_add(*key) & self.mask;
            x ^ (x >> self.shift)
        })
    }

    /// Replaces each position by the row that stands there. Values past `count` walk on along their cycle.
    #[inline(always)]
    pub fn apply(&self, positions: &mut [u32]) {
        positions.iter_mut().for_each(|x| *x = self.scramble(*x));
        // Whole passes without branches vectorise, where a walk per position would mispredict.
        for lanes in positions.chunks_mut(32) {
            while lanes.iter().fold(false, |any, &x| any | (x >= self.count)) {
                lanes.iter_mut().for_each(|x| *x = if *x >= self.count { self.scramble(*x) } else { *x });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(count: u32, key: u32, epoch: u32) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..count).collect();
        Shuffle::new(count, key, epoch).apply(&mut rows);
        rows
    }

    #[test]
    fn every_row_comes_once() {
        for count in (1..70).chain([255, 256, 257, 10_000]) {
            let mut rows = order(count, count, 3);
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..count));
        }
    }

    #[test]
    fn neighbours_share_a_batch_by_chance_alone() {
        let together = (0..4000).filter(|&epoch| {
            let half = &order(100, 1, epoch)[..50];
            half.contains(&10) == half.contains(&11)
        });
        assert!((1850..2110).contains(&together.count()));
    }
}
