//! Trying the driver in a child process, since on a broken machine it can hang or crash.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use warplight_cuda::driver;
use warplight_doctor::{DriverTrial, probe};

use crate::failure::Outcome;
use crate::terminal;

/// A machine with eight GPUs and no persistence daemon takes some ten seconds.
const DEADLINE: Duration = Duration::from_secs(30);

/// The child's side.
pub(crate) fn command() -> Outcome {
    terminal::to_stdout(false, |out| Ok(serde_json::to_writer(out, &probe::try_driver())?))
}

/// What happens when a fresh process starts CUDA, or `None` if no child could be started.
pub(crate) fn driver() -> Option<DriverTrial> {
    let mut child = Command::new(env::current_exe().ok()?)
        .arg("__try-driver")
        .env_remove(driver::INJECTION_VARIABLE)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (mut stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    thread::spawn(move || {
        let mut answer = Vec::new();
        sender.send(
            stdout
                .read_to_end(&mut answer)
                .and_then(|_| serde_json::from_slice(&answer).map_err(io::Error::from)),
        )
    });

    let reason = match receiver.recv_timeout(DEADLINE) {
        Ok(answer) => {
            let ending = child.wait().ok()?;
            match answer {
                Ok(trial) => return Some(trial),
                Err(_) => format!("a process that only called cuInit ended with {ending}"),
            }
        }
        Err(_) => {
            // It is not waited for: one that is stuck inside the driver may never end.
            let _ = child.kill();
            format!("cuInit had not returned after {} seconds", DEADLINE.as_secs())
        }
    };
    Some(DriverTrial::NoAnswer { reason })
}
