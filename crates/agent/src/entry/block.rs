//! Recording a block of a running program, for our Python package. The block's thread runs this.
//!
//! Each block has a session, a recorder and a recording of its own. Between blocks there is no session and no
//! thread of ours, no callback of ours is on, and CUPTI is free for any other profiler.

use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use warplight_control::{Clock, Settings};

use super::process::{register_exit_handler, register_fork_handlers};
use super::session::{RECORDER_TIMEOUT, Session};
use super::start::spawn_recorder;
use super::{cupti, torch};
use crate::activity::late::Refusal;
use crate::activity::tracer::Tracer;
use crate::os::sync::lock;

/// Other threads are taken to have stopped calling CUDA once they have left no record for this long.
const QUIET_TIME: Duration = Duration::from_millis(10);
const LONGEST_BACKWARD_PASS: Duration = Duration::from_secs(1);

/// The process that began the first block, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The block that is open. The lock is held while one begins or ends.
static OPEN: Mutex<Option<Block>> = Mutex::new(None);

struct Block {
    session: &'static Session,
    /// When its tracing was stopped, on the wall clock and on the queue's.
    stopped_at: Option<(u64, u64)>,
}

impl Block {
    /// An interruption can keep Python from learning whether its block began, so it names the block in any case.
    fn is_named_by(&self, settings: &[u8]) -> bool {
        Settings::from_list(settings).is_some_and(|it| it.output == self.session.settings.output)
    }

    fn stop(&mut self) -> (u64, u64) {
        let Session { queue, buffers, capture, .. } = self.session;
        *self.stopped_at.get_or_insert_with(|| {
            let times = (Clock::Wall.now(), queue.now());
            if capture.lacks_callbacks() {
                // Another thread's backward pass needs no lock, and goes on until it ends.
                buffers.wait_until_quiet(QUIET_TIME, LONGEST_BACKWARD_PASS);
            }
            capture.end_block();
            times
        })
    }
}

/// How a block has begun. The Python package has the same list. Only the first two leave it open.
#[repr(u32)]
pub(super) enum Outcome {
    Traced = 0,
    /// The recording is empty, and says why.
    Untraced = 1,
    /// Another block is open, or all of the process is being recorded.
    Nested = 2,
    /// Another profiler is using CUPTI.
    Busy = 3,
    /// The process was forked from one that had loaded CUPTI, whose threads it lacks.
    Forked = 4,
}

pub(super) fn has_begun_here() -> bool {
    OWNER.load(Ordering::Acquire) == process::id()
}

pub(super) fn begin(settings: &[u8], start: &mut u64) -> Outcome {
    let _ = OWNER.compare_exchange(0, process::id(), Ordering::AcqRel, Ordering::Acquire);
    if !has_begun_here() {
        return Outcome::Forked;
    }
    let open = &mut *lock(&OPEN);
    let Some(settings) = Settings::from_list(settings) else { return Outcome::Untraced };
    register_fork_handlers();
    let session = Session::new(settings);
    let Session { settings, queue, capture, stacks, operators, .. } = session;
    if !session.make_current() {
        queue.release();
        return Outcome::Nested;
    }
    session.cupti.start_cuda();
    let outcome = match Tracer::start_late(settings, cupti::CALLBACKS, queue) {
        Ok(tracer) => {
            torch::attach(operators, false);
            if settings.stacks {
                stacks.prepare();
            }
            capture.begin_block(tracer);
            Outcome::Traced
        }
        Err(Refusal::Unable) => Outcome::Untraced,
        Err(Refusal::Busy) => {
            session.retire();
            return Outcome::Busy;
        }
    };
    *open = Some(Block { session, stopped_at: None });
    register_exit_handler();
    *start = Clock::Wall.now();
    queue.begin_midway();
    queue.as_overhead(|| spawn_recorder(session));
    outcome
}

/// Turns the block's tracing off. Python holds its interpreter's lock meanwhile, which keeps its other threads
/// from making further calls where there is no [gate](crate::activity::gate).
pub(super) fn stop(settings: &[u8]) -> Option<()> {
    let open = &mut *lock(has_begun_here().then_some(&OPEN)?);
    open.as_mut().filter(|block| block.is_named_by(settings))?.stop();
    Some(())
}

/// Gives the time at which both the block and its work had ended, on the wall clock.
pub(super) fn end(settings: &[u8], grace: Duration) -> Option<u64> {
    let open = &mut *lock(has_begun_here().then_some(&OPEN)?);
    let mut block = open.take_if(|block| block.is_named_by(settings))?;
    let (wall_time, queue_time) = block.stop();
    let session @ Session { queue, capture, cupti, is_exiting, recorder_ended, .. } = block.session;
    capture.set_grace(grace);
    is_exiting.store(true, Ordering::Release);
    queue.wake_recorder();
    recorder_ended.wait(grace + RECORDER_TIMEOUT);
    let work_end = cupti.tracer().map_or(0, Tracer::work_end);
    cupti.leave_with(|tracer| tracer.detach(queue));
    session.retire();
    Some(wall_time + work_end.saturating_sub(queue_time))
}
