//! The `warplight` command: its arguments, its files and the processes that it starts.

mod cli;
mod demo;
mod failure;
mod report;
mod run;
mod terminal;
mod trial;

use std::process::ExitCode;

use cli::Command;

fn main() -> ExitCode {
    let outcome = cli::parse().and_then(|command| match command {
        Command::Run(arguments) => run::command(&arguments),
        Command::Report(arguments) => report::command(&arguments),
        Command::Demo(arguments) => demo::command(&arguments),
        Command::DemoWorkload => demo::workload::command(),
        Command::TryDriver => trial::command(),
    });
    outcome.unwrap_or_else(|failure| failure.report())
}
