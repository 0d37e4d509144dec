//! Memory for the kernels.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};

use crate::memory::in_huge_pages;
use crate::simd::LANES;

pub fn zeros<T: Copy + Default>(len: usize) -> Vec<T> {
    in_huge_pages(vec![T::default(); len])
}

/// Room for results. Zeroing it first would take one thread a good part of a small network's predictions.
pub fn unwritten<T>(len: usize) -> Vec<MaybeUninit<T>> {
    in_huge_pages(Box::new_uninit_slice(len).into_vec())
}

/// Numbers that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub struct Buffer {
    values: Vec<f32>,
    used: Range<usize>,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        // Aligning by hand keeps the allocator's lazily zeroed pages.
        let values = zeros::<f32>(len + LANES);
        let start = (values.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LANES;
        Self { values, used: start..start + len }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values[self.used.clone()]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.used.clone()]
    }
}

/// A slice that a team's threads read whole in one phase and write in parts in the next.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    values: *mut [f32],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: it stands for a `&mut [f32]`, and the callers of `read` and `write` rule out races.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(values: &'a mut [f32]) -> Self {
        Self { values, borrow: PhantomData }
    }

    /// # Safety
    /// No part may be written while the result lives.
    pub unsafe fn read(self) -> &'a [f32] {
        // SAFETY: the caller's promise.
        unsafe { &*self.values }
    }

    /// # Safety
    /// Nothing else may read or write this part while the result lives.
    pub unsafe fn write(self, part: Range<usize>) -> &'a mut [f32] {
        assert!(part.start <= part.end && part.end <= self.values.len());
        // SAFETY: the part is in bounds, and the caller's alone.
        unsafe { std::slice::from_raw_parts_mut(self.values.cast::<f32>().add(part.start), part.len()) }
    }
}
