//! The profiled program as a child, with its streams, signals and exit status passed through.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::ptr;

use libc::{c_int, sigset_t};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use warplight_render::shell_words;

use crate::failure::{CANNOT_EXECUTE, CANNOT_PROFILE, Failure, NOT_FOUND, Outcome, reason};

/// The signals that would end us, and that are meant for the program.
const FORWARDED: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

pub(super) struct Running {
    child: Child,
    awaited: sigset_t,
    original_mask: sigset_t,
}

/// Starts the program. From here until it ends, signals wait for [`Running::wait`].
pub(super) fn start(command: &mut Command) -> Outcome<Running> {
    let awaited = signal_set(FORWARDED.into_iter().chain([libc::SIGCHLD]));
    let original_mask = change_mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: the closure calls only what is safe between `fork` and `exec`. If SIGCHLD came to us
    // ignored, the child's exit would go unreported; the child gets it back as it was.
    unsafe {
        let on_child_exit = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child_exit);
            change_mask(libc::SIG_SETMASK, &original_mask);
            Ok(())
        });
    }
    let child =
        command.spawn().map_err(|error| cannot_start(Path::new(command.get_program()), &error))?;
    Ok(Running { child, awaited, original_mask })
}

impl Running {
    /// Waits for the program to end, and passes on to it the signals sent to us. Meanwhile `watch`
    /// is called about once a second, for as long as it returns true.
    pub(super) fn wait(mut self, mut watch: impl FnMut() -> bool) -> Outcome<ExitStatus> {
        let lost = |error| {
            Failure::new(
                CANNOT_PROFILE,
                format!("The program's end was missed: {}.", reason(&error)),
                "Read the recording with `warplight report`.",
            )
        };
        let mut period = Some(libc::timespec { tv_sec: 1, tv_nsec: 0 });
        loop {
            if let Some(status) = self.child.try_wait().map_err(lost)? {
                // What ended the program must not end us before the summary is out.
                while next_signal(&self.awaited, Some(&libc::timespec { tv_sec: 0, tv_nsec: 0 }))
                    .is_some()
                {}
                change_mask(libc::SIG_SETMASK, &self.original_mask);
                return Ok(status);
            }
            match next_signal(&self.awaited, period.as_ref()) {
                Some(signal) if self.should_forward(&signal) => {
                    // SAFETY: the child has not been waited for, so its pid is still its own.
                    unsafe { libc::kill(self.child.id() as libc::pid_t, signal.si_signo) };
                }
                Some(_) => {}
                None => period = period.filter(|_| watch()),
            }
        }
    }

    fn should_forward(&self, signal: &libc::siginfo_t) -> bool {
        match (signal.si_signo, signal.si_code) {
            (libc::SIGCHLD, _) => false,
            // A terminal sends its keys to the whole group, so the program has this one already.
            (libc::SIGINT | libc::SIGQUIT, libc::SI_KERNEL) => false,
            // SAFETY: a signal sent by `kill` has the sender's pid.
            (_, libc::SI_USER) => (unsafe { signal.si_pid() }) != self.child.id() as libc::pid_t,
            _ => true,
        }
    }
}

/// Ends as the program did. A shell tells a death by signal from an exit code, and stops a loop
/// only for the first.
pub(crate) fn exit_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // A core dump of ours would overwrite the program's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    change_mask(libc::SIG_UNBLOCK, &signal_set([signal]));
    // SAFETY: neither call touches memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // Only a container's first process survives that.
    ExitCode::from(128 + signal as u8)
}

fn cannot_start(program: &Path, error: &io::Error) -> Failure {
    let name = shell_words(&[program.to_string_lossy()]);
    let is_bare = program.components().count() == 1;
    let (code, what, next) = match error.kind() {
        ErrorKind::NotFound if is_bare && program.is_file() => (NOT_FOUND, "is not on the PATH", format!("It is in this folder: run `warplight ./{name}`.")),
        ErrorKind::NotFound if program.is_file() => (
            NOT_FOUND,
            "needs an interpreter or a loader that is missing",
            "Check its #! line, which Windows line endings also break, or what system it was built for.".to_owned(),
        ),
        ErrorKind::NotFound if is_bare => (NOT_FOUND, "was not found on the PATH", "Check its spelling, or give its path. `warplight --help` lists warplight's own commands.".to_owned()),
        ErrorKind::NotFound => (NOT_FOUND, "does not exist", "Check the path, and that the program has been built.".to_owned()),
        _ if program.is_dir() => (CANNOT_EXECUTE, "is a folder", "Name the program in it.".to_owned()),
        ErrorKind::PermissionDenied => (CANNOT_EXECUTE, "may not be executed", format!("Run `chmod +x {name}`, or put its interpreter first.")),
        _ => return Failure::new(CANNOT_EXECUTE, format!("{name} could not be started: {}.", reason(error)), "Check that it runs without warplight."),
    };
    let next = match program
        .extension()
        .and_then(|extension| extension.to_str())
        .filter(|_| program.is_file())
    {
        Some("py") => format!("Put the interpreter first: `warplight python {name}`."),
        Some("warp") => format!("To read a recording, run `warplight report {name}`."),
        _ => next,
    };
    Failure::new(code, format!("{name} {what}."), next)
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Changes this thread's mask, and gives it as it was.
fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = signal_set([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &raw mut before) };
    before
}

fn next_signal(set: &sigset_t, timeout: Option<&libc::timespec>) -> Option<libc::siginfo_t> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the pointers are valid or null, and the details are written whenever a signal is taken.
    unsafe {
        (libc::sigtimedwait(set, info.as_mut_ptr(), timeout.map_or(ptr::null(), ptr::from_ref)) > 0)
            .then(|| info.assume_init())
    }
}
