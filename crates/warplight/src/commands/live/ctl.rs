//! `warplight ctl`: controlling a live run.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{iter, thread};

use clap::{Args, ValueEnum};
use warplight_api::{Query, reason};
use warplight_control::procfs::Stat;
use warplight_control::{Command, Control, RecordingState};
use warplight_output::{json, text};

use super::Run;
use crate::cli::{CpuViewArgs, LayoutArgs, ScopeArgs, StepArgs};
use crate::ui::failure::{BAD_INPUT, BLOCKED, Failure, Result};
use crate::ui::live::CtlDocument;
use crate::ui::terminal;

const ACK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub(crate) struct CtlArgs {
    /// What to do in every process of the run
    #[arg(value_enum, value_name = "ORDER")]
    pub(crate) action: Action,
    /// Any process of the run, or its warplight [default: the only live run]
    pub(crate) pid: Option<u32>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) scope: ScopeArgs,
    #[command(flatten)]
    pub(crate) step: StepArgs,
    #[command(flatten)]
    pub(crate) layout: LayoutArgs,
    #[command(flatten)]
    pub(crate) cpu_view: CpuViewArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Action {
    /// Resume recording
    Start,
    /// Pause it
    Stop,
    /// Flush the records so far, and print the summary
    Dump,
    /// Make later reports start from now; nothing is deleted
    Reset,
}

pub(crate) fn command(arguments: &CtlArgs) -> Result<ExitCode> {
    let run = choose(arguments.pid)?;
    let command = match arguments.action {
        Action::Start => Command::Start,
        Action::Stop => Command::Stop,
        Action::Reset => Command::Reset,
        Action::Dump => Command::Flush,
    };
    let serials = run.controls.iter().map(|control| control.send(command));
    let serials = serials.collect::<io::Result<Vec<_>>>().map_err(|error| {
        let message = format!("The order could not be given: {}.", reason(&error));
        Failure::new(BLOCKED, message, "`warplight status` shows whether the run has ended.")
    })?;
    wait_for(&run.controls, &serials)?;

    if arguments.action == Action::Dump {
        let live: Vec<_> = run.members().iter().map(|member| member.pid).collect();
        let scope = arguments.scope.scope(arguments.json);
        let query = Query { steps: arguments.step.choice(), scope, ..Query::default() };
        let mut summary = warplight_api::open(&[run.recording], query)?.summary;
        summary.know_to_be_live(&live);
        let layout = arguments.cpu_view.apply_to(arguments.layout.layout(io::stdout()));
        return terminal::to_stdout(!arguments.json, |out| {
            if arguments.json {
                json::summary(out, &summary)
            } else {
                text::summary(out, &summary, layout)
            }
        });
    }
    terminal::to_stdout(false, |out| {
        if arguments.json {
            json::write_pretty(out, &CtlDocument::new(run.describe()))
        } else {
            writeln!(out, "{}", run.describe())
        }
    })
}

fn choose(pid: Option<u32>) -> Result<Run> {
    let mut runs = Run::all();
    // A process that has not started CUDA, such as a server's first, goes by its ancestors.
    let mut lineage = iter::successors(pid, |&pid| Some(Stat::of(pid)?.parent));
    let owner = lineage.find_map(|pid| {
        runs.iter().position(|run| run.members().iter().any(|member| member.pid == pid))
    });
    let elsewhere = "`ctl` finds only the runs that you started, with the same TMPDIR. `warplight status` lists them.";
    let (message, next) = match (owner, pid, runs.len()) {
        (Some(index), ..) => return Ok(runs.swap_remove(index)),
        (None, None, 1) => return Ok(runs.swap_remove(0)),
        (None, Some(pid), _) => {
            (format!("Process {pid} is no part of a live run."), elsewhere.to_owned())
        }
        (None, None, 0) => ("No run is live.".to_owned(), elsewhere.to_owned()),
        (None, None, several) => {
            let pids: Vec<_> = runs.iter().map(|run| run.describe().pid.to_string()).collect();
            (
                format!("{several} runs are live."),
                format!("Add the pid of one: {}.", pids.join(", ")),
            )
        }
    };
    Err(Failure::new(BAD_INPUT, message, next))
}

fn wait_for(controls: &[Control], serials: &[u64]) -> Result<()> {
    let start = Instant::now();
    loop {
        let late = controls.iter().zip(serials).flat_map(|(control, &serial)| {
            control.members().into_iter().filter(move |member| {
                member.state != RecordingState::Launching && member.acked_seq < serial
            })
        });
        let late: Vec<_> = late.map(|member| member.pid.to_string()).collect();
        if late.is_empty() {
            return Ok(());
        }
        if start.elapsed() > ACK_TIMEOUT {
            let message = format!(
                "These processes have not answered in {} seconds: {}.",
                ACK_TIMEOUT.as_secs(),
                late.join(", ")
            );
            return Err(Failure::new(
                BLOCKED,
                message,
                "One that is stopped, or waiting for its disk, will obey when it goes on.",
            ));
        }
        thread::sleep(Duration::from_millis(10));
    }
}
