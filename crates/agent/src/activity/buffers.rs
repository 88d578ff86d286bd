//! The buffers that CUPTI writes its records into.
//!
//! A buffer goes from free to in flight, to returned, and back. CUPTI asks for and returns buffers
//! on any thread, and the recorder reads and clears them. Free ones are zeroed and already in
//! memory, so the program's threads pay for neither clearing nor page faults.

use std::collections::VecDeque;
use std::mem;
use std::ptr::NonNull;
use std::slice;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::os::sync::lock;

/// The low end of what NVIDIA advises.
pub(crate) const BUFFER_SIZE: usize = 1 << 20;
const MAX_FREE: usize = 12;
/// How many bytes may wait for the recorder, beyond the most that CUPTI has itself held at once.
/// A slow kernel holds back many buffers and then frees them together, which must not count as a
/// stalled recorder.
const MAX_BACKLOG: usize = 32 << 20;

/// [`BUFFER_SIZE`] bytes, zero beyond `filled`. They are `malloc`'s, since CUPTI could return them to a
/// profiler that came after us, which would free them.
pub(crate) struct Buffer {
    start: NonNull<u8>,
    filled: usize,
    /// A new number each time that it is lent.
    pub(crate) id: u64,
}

struct InFlightBuffer {
    buffer: Buffer,
    since: Instant,
    /// Set once the recorder has looked into it. Nobody else may then clear it.
    is_read_in_place: bool,
}

// SAFETY: a buffer is the only owner of its memory.
unsafe impl Send for Buffer {}

impl Buffer {
    fn new() -> Option<Self> {
        // SAFETY: it takes no pointer.
        let start = NonNull::new(unsafe { libc::calloc(1, BUFFER_SIZE) })?.cast();
        Some(Self { start, filled: 0, id: 0 })
    }

    pub(crate) fn filled(&self) -> &[u8] {
        // SAFETY: `filled` is at most `BUFFER_SIZE`, and is 0 while CUPTI holds the buffer.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.filled) }
    }

    fn clear(&mut self) {
        // SAFETY: as in `filled`.
        unsafe { self.start.write_bytes(0, mem::take(&mut self.filled)) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and a lent buffer is never dropped.
        unsafe { libc::free(self.start.as_ptr().cast()) };
    }
}

#[derive(Default)]
pub(crate) struct BufferPool(Mutex<Pool>);

#[derive(Default)]
struct Pool {
    free: Vec<Buffer>,
    /// By address.
    in_flight: FxHashMap<usize, InFlightBuffer>,
    next_id: u64,
    peak_in_flight: usize,
    returned: VecDeque<Buffer>,
    returned_bytes: usize,
    dropped_records: u64,
}

impl BufferPool {
    pub(crate) fn lend(&self) -> Option<NonNull<u8>> {
        let free = lock(&self.0).free.pop();
        let mut buffer = free.or_else(Buffer::new)?;
        let start = buffer.start;
        let pool = &mut *lock(&self.0);
        buffer.id = pool.next_id;
        pool.in_flight.insert(
            start.addr().get(),
            InFlightBuffer { buffer, since: Instant::now(), is_read_in_place: false },
        );
        pool.next_id += 1;
        pool.peak_in_flight = pool.peak_in_flight.max(pool.in_flight.len());
        Some(start)
    }

    /// Queues a buffer for the recorder, or gives it back if too much is waiting. An address that
    /// is not ours, as from an earlier client of CUPTI, is left alone.
    pub(crate) fn take_back(&self, start: *mut u8, filled: usize) -> Option<Buffer> {
        let mut pool = lock(&self.0);
        let InFlightBuffer { mut buffer, is_read_in_place, .. } =
            pool.in_flight.remove(&start.addr())?;
        buffer.filled = filled.min(BUFFER_SIZE);
        if !is_read_in_place
            && pool.returned_bytes > MAX_BACKLOG + pool.peak_in_flight * BUFFER_SIZE
        {
            return Some(buffer);
        }
        pool.returned_bytes += buffer.filled;
        pool.returned.push_back(buffer);
        None
    }

    /// The oldest buffer that is waiting for the recorder.
    pub(crate) fn next_returned(&self) -> Option<Buffer> {
        let mut pool = lock(&self.0);
        pool.returned.pop_front().inspect(|buffer| pool.returned_bytes -= buffer.filled)
    }

    pub(crate) fn returned(&self) -> usize {
        lock(&self.0).returned.len()
    }

    /// Recycles a buffer that nobody has read, and counts its records as dropped.
    pub(crate) fn discard(&self, buffer: Buffer, records: u64) {
        lock(&self.0).dropped_records += records;
        self.recycle(buffer);
    }

    pub(crate) fn recycle(&self, mut buffer: Buffer) {
        if lock(&self.0).free.len() < MAX_FREE {
            buffer.clear();
            lock(&self.0).free.push(buffer);
        }
    }

    /// Shows `visit` the id and a copy of each buffer that CUPTI has held for `age`, oldest first.
    /// Only the recorder may call this.
    pub(crate) fn for_each_in_flight(
        &self,
        age: Duration,
        copy: &mut Vec<u64>,
        mut visit: impl FnMut(u64, &mut [u64]),
    ) {
        let watch = |lent: &mut InFlightBuffer| {
            lent.is_read_in_place |= lent.since.elapsed() >= age;
            lent.is_read_in_place.then_some((lent.buffer.id, lent.buffer.start))
        };
        let mut held: Vec<_> = lock(&self.0).in_flight.values_mut().filter_map(watch).collect();
        held.sort_unstable();
        for (id, start) in held {
            copy.clear();
            // SAFETY: such a buffer stays allocated until the recorder has recycled it.
            let words = unsafe { words(start) };
            // CUPTI may be writing. A record's "unfinished" bit is in its first word, so with these
            // loads its times are no older than that bit, also on Arm.
            copy.extend(words.iter().map(|word| word.load(Ordering::Acquire)));
            visit(id, copy);
        }
    }

    /// The id that the next buffer to be lent will get.
    pub(crate) fn next_id(&self) -> u64 {
        lock(&self.0).next_id
    }

    /// How many buffers with an id below `next_id` CUPTI still holds.
    pub(crate) fn in_flight_before(&self, next_id: u64) -> usize {
        lock(&self.0).in_flight.values().filter(|lent| lent.buffer.id < next_id).count()
    }

    /// Waits until CUPTI has written no record for `interval`, but not for much longer than `timeout`.
    pub(crate) fn wait_until_quiet(&self, interval: Duration, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        let mut written = self.written();
        loop {
            thread::sleep(interval);
            if mem::replace(&mut written, self.written()) == written || Instant::now() > deadline {
                return;
            }
        }
    }

    /// How many buffers have been lent, and how many words are in those that CUPTI still holds.
    fn written(&self) -> (u64, usize) {
        let pool = lock(&self.0);
        let ends = pool.in_flight.values().filter_map(|lent| {
            // SAFETY: the lock keeps the buffer from being returned.
            let words = unsafe { words(lent.buffer.start) };
            words.iter().rposition(|word| word.load(Ordering::Relaxed) != 0)
        });
        (pool.next_id, ends.sum())
    }

    /// Whether every buffer has come back and been read.
    pub(crate) fn is_idle(&self) -> bool {
        let pool = lock(&self.0);
        pool.in_flight.is_empty() && pool.returned.is_empty()
    }

    /// Frees the buffers that are not in use.
    pub(crate) fn release(&self) {
        lock(&self.0).free.clear();
    }

    /// How many records were dropped since this was last asked.
    pub(crate) fn take_dropped(&self) -> u64 {
        mem::take(&mut lock(&self.0).dropped_records)
    }
}

/// A buffer that CUPTI may be writing to.
///
/// # Safety
/// `start` must be that of a buffer which stays allocated meanwhile.
unsafe fn words<'a>(start: NonNull<u8>) -> &'a [AtomicU64] {
    // SAFETY: `calloc` has aligned it, and any bytes are valid as words.
    unsafe { slice::from_raw_parts(start.cast().as_ptr(), BUFFER_SIZE / 8) }
}

/// A buffer that belongs to no pool.
pub(crate) fn leak_one() -> Option<NonNull<u8>> {
    Buffer::new().map(|buffer| mem::ManuallyDrop::new(buffer).start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_recorder_bounds_the_backlog() {
        let buffers = BufferPool::default();
        let refused = (0..100)
            .filter_map(|_| buffers.take_back(buffers.lend().unwrap().as_ptr(), BUFFER_SIZE))
            .count();
        assert_eq!((buffers.returned(), refused), (34, 66));
    }

    #[test]
    fn a_burst_that_cupti_held_back_is_all_kept() {
        let buffers = BufferPool::default();
        let lent: Vec<_> = (0..100).map(|_| buffers.lend().unwrap()).collect();
        assert_eq!(
            (buffers.in_flight_before(40), buffers.in_flight_before(buffers.next_id())),
            (40, 100)
        );
        assert!(lent.iter().all(|start| buffers.take_back(start.as_ptr(), BUFFER_SIZE).is_none()));
        assert_eq!(buffers.returned(), 100);
    }

    #[test]
    fn a_new_record_or_a_new_buffer_counts_as_writing() {
        let buffers = BufferPool::default();
        let start = buffers.lend().unwrap();
        // SAFETY: the pool keeps the buffer.
        let words = unsafe { words(start) };
        words[5].store(1, Ordering::Relaxed);
        assert_eq!(buffers.written(), (1, 5));
        buffers.lend();
        assert_eq!(buffers.written(), (2, 5));
    }

    #[test]
    fn another_clients_buffer_is_left_alone() {
        let buffers = BufferPool::default();
        assert!(buffers.take_back([0; 8].as_mut_ptr(), 8).is_none());
        assert_eq!(buffers.returned(), 0);
    }
}
