//! What a launch's arguments say of its size, and of the memory that it may touch.
//!
//! The launching thread runs this.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use warplight_cuda::cupti::callback::KernelLaunch;
use warplight_cuda::queries::{Queries, is_mapped};

/// From here on, 32 bits are more likely to be a float or a seed than a size.
const MAX_SIZE: u32 = 1 << 29;
/// Where CUDA and the allocators put memory.
const ADDRESSES: Range<u64> = 1 << 32..1 << 57;
/// Whether an address is mapped is remembered for a stretch of so many bits.
const STRETCH_BITS: u32 = 21;
const MAX_STRETCHES: usize = 1 << 16;
/// Of an allocation of managed memory, no more pages than this are looked at.
const MAX_PAGES_CHECKED: usize = 1 << 20;

/// A hash of those arguments that may be sizes. It is 0 where launches are not told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(pub(super) u64);

#[derive(Default)]
pub(super) struct Fingerprinter {
    stretches: FxHashMap<u64, bool>,
}

impl Fingerprinter {
    pub(super) fn of<'a>(&mut self, arguments: impl Iterator<Item = &'a [u8]>) -> Fingerprint {
        let mut hasher = FxHasher::default();
        for bytes in arguments.flat_map(|argument| argument.chunks(8)) {
            let word = bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
            let word = if self.is_pointer(word) { 0 } else { word };
            for half in [word as u32, (word >> 32) as u32] {
                hasher.write_u32(half.min(MAX_SIZE));
            }
        }
        Fingerprint(hasher.finish())
    }

    /// A GPU's addresses are reserved on the host too.
    fn is_pointer(&mut self, word: u64) -> bool {
        if self.stretches.len() >= MAX_STRETCHES {
            self.stretches.clear();
        }
        ADDRESSES.contains(&word)
            && *self.stretches.entry(word >> STRETCH_BITS).or_insert_with(|| is_mapped(word))
    }
}

/// The allocations that a launch's arguments point into.
///
/// # Safety
/// The launch must be one that is being made.
unsafe fn allocations(launch: &KernelLaunch<'_>, queries: &Queries) -> Vec<Range<u64>> {
    // SAFETY: the caller vouches for it.
    let words = unsafe { queries.arguments(launch) }.flat_map(|bytes| bytes.as_chunks().0);
    let mut ranges: Vec<_> =
        words.filter_map(|&word| queries.allocation(u64::from_ne_bytes(word))).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup();
    ranges
}

/// The size of the allocations that a launch's arguments point into.
///
/// # Safety
/// The launch must be one that is being made.
pub(super) unsafe fn reachable_bytes(launch: &KernelLaunch<'_>, queries: &Queries) -> u64 {
    // SAFETY: the caller vouches for it.
    unsafe { allocations(launch, queries) }.iter().map(|range| range.end - range.start).sum()
}

/// The allocations of managed memory that a launch's arguments point into.
#[derive(Default)]
pub(super) struct ManagedMemory(Vec<Range<u64>>);

impl ManagedMemory {
    /// # Safety
    /// The launch must be one that is being made.
    pub(super) unsafe fn of(launch: &KernelLaunch<'_>, queries: &Queries) -> Self {
        // SAFETY: the caller vouches for it.
        let mut ranges = unsafe { allocations(launch, queries) };
        ranges.retain(|range| queries.is_managed(range.start));
        Self(ranges)
    }

    /// A page that moves to a GPU leaves the host's page tables.
    pub(super) fn bytes_on_host(&self) -> u64 {
        // SAFETY: it takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let resident_pages = |range: &Range<u64>| {
            let start = range.start as usize / page * page;
            let pages = (range.end as usize - start).div_ceil(page).min(MAX_PAGES_CHECKED);
            let mut flags = vec![0; pages];
            // SAFETY: there is a byte for each page, and the pages themselves are not touched.
            unsafe { libc::mincore(start as *mut _, pages * page, flags.as_mut_ptr()) };
            flags.iter().filter(|&flags| flags & 1 != 0).count()
        };
        (self.0.iter().map(resident_pages).sum::<usize>() * page) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_tell_launches_apart_and_pointers_and_floats_do_not() {
        let mut fingerprinter = Fingerprinter::default();
        let mut of = |buffer: &[u8], factor: f32, [rows, columns]: [u32; 2]| {
            let pointer = buffer.as_ptr().addr().to_ne_bytes();
            let sizes = [rows.to_ne_bytes(), columns.to_ne_bytes()].concat();
            fingerprinter.of([&pointer[..], &factor.to_ne_bytes(), &sizes].into_iter())
        };
        let (first, second) = ([0; 8], [0; 8]);
        assert_eq!(of(&first, 0.5, [512, 4096]), of(&second, 0.25, [512, 4096]));
        assert_ne!(of(&first, 0.5, [512, 4096]), of(&first, 0.5, [1024, 4096]));
    }

    #[test]
    fn only_pages_that_the_host_has_touched_are_on_it() {
        let mut memory = vec![0u8; 64 << 20];
        let start = memory.as_ptr().addr() as u64;
        let managed = ManagedMemory(Vec::from_iter(Some(start..start + (64 << 20))));
        let before = managed.bytes_on_host();
        std::hint::black_box(&mut memory).fill(1);
        assert!(before < 8 << 20 && managed.bytes_on_host() >= 64 << 20);
    }
}
