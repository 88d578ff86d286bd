//! One thread, as `/proc` shows it.

use std::fs::{self, File};
use std::mem;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use warplight_format::{Clock, Language, Name, Object, Sample, Stat, ThreadState};
use warplight_stacks::{AddressSpace, Guarded, Memory, Place, Registers, StackCopy};

use super::{Look, Unsampled, microseconds};
use crate::sheet::Sheet;

/// After sleeping for the first of these, a thread gets one sample for each stretch of the second.
const DROWSY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(200));
const STACK: usize = 64 << 10;

pub(super) struct Thread {
    pid: u32,
    id: u32,
    name: String,
    /// It changes whenever the thread runs. Not every kernel has it.
    schedstat: Option<File>,
    last_schedstat: Option<[u8; 64]>,
    /// The time that it has run in the program and in the kernel.
    clocks: [Duration; 2],
    sleep: Option<Sleep>,
}

/// Where a thread is blocked, which need not be read again until it runs.
struct Sleep {
    stacks: [(Language, Vec<Place>); 2],
    length: Duration,
    unwritten: Duration,
}

impl Thread {
    pub(super) fn new(pid: u32, id: u32) -> Self {
        let schedstat = File::open(format!("/proc/{pid}/task/{id}/schedstat")).ok();
        Self {
            pid,
            id,
            name: String::new(),
            schedstat,
            last_schedstat: None,
            clocks: Default::default(),
            sleep: None,
        }
    }

    /// Whether it is one of the agent's.
    pub(super) fn is_agent(&self) -> bool {
        self.id != self.pid && ["warplight", "warplight-flush"].contains(&self.name.as_str())
    }

    /// Whether it may have run since the last look. If not, it has slept on, which is recorded.
    pub(super) fn has_stirred(&mut self, look: &Look<'_>) -> bool {
        let schedstat = self.read_schedstat();
        let is_same =
            mem::replace(&mut self.last_schedstat, schedstat) == schedstat && schedstat.is_some();
        let Some(sleep) = self.sleep.as_mut().filter(|_| is_same) else {
            self.wake(look.sheet);
            return !self.is_agent();
        };
        sleep.length += look.elapsed;
        sleep.unwritten += look.elapsed;
        if sleep.length < DROWSY.0 || sleep.unwritten >= DROWSY.1 {
            self.write_sleep(look.sheet);
        }
        false
    }

    pub(super) fn wake(&mut self, sheet: &Sheet) {
        self.write_sleep(sheet);
        self.sleep = None;
    }

    /// Records where it is now. `python` gives its Python frames, if it has any.
    pub(super) fn sample(
        &mut self,
        look: &Look<'_>,
        has_missed: bool,
        space: &mut AddressSpace,
        python: impl FnOnce(&mut Vec<Place>),
    ) {
        let Some(stat) = Stat::of_thread(self.pid, self.id).filter(|stat| stat.is_live) else {
            return;
        };
        let mut frames = Vec::new();
        python(&mut frames);
        if stat.name != self.name {
            self.name.clone_from(&stat.name);
            let name = Name { object: Object::THREAD, id: self.id, name: stat.name };
            look.sheet.note(|events| events.names.push(name));
        }
        if self.is_agent() {
            return;
        }
        let [program, kernel] = mem::replace(&mut self.clocks, stat.clocks);
        let [program, kernel] =
            [stat.clocks[0].saturating_sub(program), stat.clocks[1].saturating_sub(kernel)];
        if look.unsampled == Unsampled::All && !has_missed {
            self.write(
                look.sheet,
                Language::NATIVE,
                ThreadState::RUNNING,
                program,
                &[Place::unavailable()],
            );
        }
        if look.unsampled != Unsampled::Nothing && !has_missed {
            self.write(
                look.sheet,
                Language::NATIVE,
                ThreadState::RUNNING,
                kernel,
                &[Place::kernel()],
            );
        }
        if stat.is_running {
            return self.write(
                look.sheet,
                Language::PYTHON,
                ThreadState::RUNNING,
                look.elapsed,
                &frames,
            );
        }
        let native = self.blocked_stack(space).unwrap_or_else(|| vec![Place::unavailable()]);
        let stacks = [(Language::NATIVE, native), (Language::PYTHON, frames)];
        self.sleep = Some(Sleep { stacks, length: look.elapsed, unwritten: look.elapsed });
        self.write_sleep(look.sheet);
    }

    /// The kernel gives a blocked thread's stack pointer and next instruction, and does not disturb it.
    fn blocked_stack(&self, space: &mut AddressSpace) -> Option<Vec<Place>> {
        let text =
            fs::read_to_string(format!("/proc/{}/task/{}/syscall", self.pid, self.id)).ok()?;
        let mut numbers = text.trim().rsplit(" 0x").map(|it| u64::from_str_radix(it, 16).ok());
        let (pc, sp) = (numbers.next()??, numbers.next()??);
        let mut bytes = vec![0; STACK];
        let length = Guarded(self.pid).read(sp, &mut bytes);
        // If it has run meanwhile, the bytes are of another stack.
        (self.read_schedstat() == self.last_schedstat).then(|| {
            let mut frames = Vec::new();
            space.unwind(
                Registers { pc, sp, fp: None, lr: 0 },
                &StackCopy(sp, &bytes[..length]),
                &mut frames,
            );
            frames
        })
    }

    /// A kernel that keeps no such figures gives zeros.
    fn read_schedstat(&self) -> Option<[u8; 64]> {
        let mut text = [0; 64];
        self.schedstat.as_ref()?.read_at(&mut text, 0).ok()?;
        (!text.starts_with(b"0 0 0")).then_some(text)
    }

    fn write_sleep(&mut self, sheet: &Sheet) {
        let time =
            self.sleep.as_mut().map(|sleep| mem::take(&mut sleep.unwritten)).unwrap_or_default();
        for (language, stack) in self.sleep.iter().flat_map(|sleep| &sleep.stacks) {
            self.write(sheet, *language, ThreadState::BLOCKED, time, stack);
        }
    }

    fn write(
        &self,
        sheet: &Sheet,
        language: Language,
        state: ThreadState,
        time: Duration,
        stack: &[Place],
    ) {
        if !time.is_zero() && !stack.is_empty() {
            let (pid, thread, weight) = (self.pid, self.id, microseconds(time));
            sheet.sample(
                Sample { time: Clock::Wall.now(), pid, thread, language, state, weight, stack: 0 },
                stack,
            );
        }
    }
}
