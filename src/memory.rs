//! Large allocations: asking first, since a failed one aborts the process, and making them quick to touch.

use crate::error::{Result, ensure};

/// Smaller requests are not worth a system call.
const WORTH_ASKING: usize = 64 << 20;

/// Whether an allocation of this many bytes would succeed.
pub fn has_room(bytes: usize) -> bool {
    // The compiler may otherwise drop an allocation that is never used, and take it to have succeeded.
    let mut trial = Vec::<u8>::new();
    std::hint::black_box(&mut trial).try_reserve_exact(bytes).is_ok()
        && std::hint::black_box(&trial).capacity() >= bytes
}

/// Refuses `count` of `what`, at about `bytes_each`, unless the system would grant that.
pub fn check_room(count: usize, bytes_each: usize, what: &str) -> Result<()> {
    let bytes = count.saturating_mul(bytes_each);
    let fits = bytes < WORTH_ASKING || has_room(bytes);
    ensure!(fits, TooLarge, "{count} {what} need about {} MB of memory, which the system refuses", bytes >> 20);
    Ok(())
}

/// Asks Linux for huge pages: faulting in small ones takes a quarter of the time of reading a table.
pub fn in_huge_pages<T>(values: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    if values.capacity() * size_of::<T>() >= 2 << 20 {
        // SAFETY: this advice changes no value, even in the rest of the first and last page. It may be refused.
        unsafe {
            let before = values.as_ptr().addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let start = values.as_ptr().wrapping_byte_sub(before).cast_mut().cast();
            libc::madvise(start, before + values.capacity() * size_of::<T>(), libc::MADV_HUGEPAGE);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_had_is_refused() {
        assert!(check_room(WORTH_ASKING, 1, "weights").is_ok());
        assert!(check_room(usize::MAX / 4, 2, "weights").unwrap_err().to_string().contains("weights need about"));
    }
}
