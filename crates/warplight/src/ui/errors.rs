//! From the library's errors to failures, which add the options' names, advice and an exit code.

use std::io::{self, ErrorKind};
use std::path::Path;

use warplight_analysis::StepError;
use warplight_api::destination::{DestinationError, Kind};
use warplight_api::launch::{LaunchError, display_program};
use warplight_api::open::InputError;
use warplight_api::record::naming::TemplateError;
use warplight_api::{OpenError, RecordError};
use warplight_format::OpenError as FormatError;
use warplight_import::ImportError;

use super::failure::{BAD_INPUT, CANNOT_EXECUTE, CANNOT_PROFILE, Failure, NOT_FOUND};

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        let next = match &error {
            OpenError::Input { name, cause: InputError::Nsys(_) } => {
                let report = warplight_output::shell_words(&[name]);
                let next = format!(
                    "With an nsys that is at least as new as the report, run `nsys export --type \
                     sqlite --include-blobs true {report}`, and give warplight the .sqlite file."
                );
                return Self::new(BAD_INPUT, format!("{error}."), next);
            }
            OpenError::Input { cause, .. } => advice_on_input(cause),
            OpenError::EmptyFolder(_) => {
                "Name the folder that holds the recordings or traces, since subfolders are not searched, and check that they are not empty."
            }
            OpenError::NoLaunches => {
                "Record a trace with `warplight PROGRAM`. `report --json` has an inspection's figures."
            }
            OpenError::Steps(StepError::UnknownName(_)) => {
                "`warplight report --whole-run --all --full-names` lists the ranges and the kernels. Matching is case-sensitive."
            }
            OpenError::Steps(StepError::NoLoop) => {
                "Name the step with --step, or choose a time with --from and --to."
            }
            OpenError::Steps(StepError::PastTheEnd { .. }) => {
                "Steps are numbered from 1, the warm-up's included."
            }
            OpenError::EmptyWindow => {
                let next = "Both count from the start of the run.";
                return Self::new(BAD_INPUT, "--from is not earlier than --to.", next);
            }
            OpenError::FilterNeedsTimeline => {
                return Self::new(
                    BAD_INPUT,
                    "An inspection has no timeline, so --range, --from and --to do not apply.",
                    "Use --name, or choose the launches as you inspect: `warplight inspect --range REGEX`.",
                );
            }
        };
        Self::new(BAD_INPUT, format!("{error}."), next)
    }
}

fn advice_on_input(error: &InputError) -> &'static str {
    match error {
        InputError::Io(_) | InputError::Format(FormatError::Io(_)) => {
            "Check the path: a run names its recording in its last line."
        }
        InputError::Format(FormatError::Newer(_)) | InputError::UnknownEvents => {
            "Upgrade warplight, or run `warplight report` where it was recorded."
        }
        InputError::Format(FormatError::Empty | FormatError::NoSegment)
        | InputError::Import(
            ImportError::Damaged(_) | ImportError::NoEvents | ImportError::DamagedGzip,
        ) => "Copy it again, or record again.",
        InputError::Format(FormatError::Foreign(_))
        | InputError::Import(ImportError::ForeignGzip) => {
            "Give a .warp file that `warplight PROGRAM` saved, or a trace of torch.profiler or nsys."
        }
        InputError::Nsys(_) => "Export it with `nsys export --type sqlite`.",
        InputError::Import(ImportError::Foreign) => {
            "Give a file that warplight, `nvprof -o` or `nsys export` saved."
        }
        InputError::Import(ImportError::Packed(_)) => "Unpack it first.",
        InputError::Import(ImportError::ForeignTrace) => "Open it at ui.perfetto.dev.",
        InputError::Import(ImportError::SeveralTraces) => "Give each as a file of its own.",
        InputError::Import(ImportError::TooLarge(_)) => "Record fewer steps in one trace.",
        InputError::Import(ImportError::Io(_)) => "Make room there, or set TMPDIR to another.",
    }
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        let message = format!("{error}.");
        let next = match error {
            RecordError::Open(error) => return error.into(),
            RecordError::Template(error) => return error.into(),
            RecordError::Destination(error) => return error.into(),
            RecordError::Launch(error) => return error.into(),
            RecordError::Cupti { .. } => {
                let next = "Name another libcupti.so or its folder, or leave --cupti out to have one found.";
                return Self::new(CANNOT_PROFILE, format!("--cupti {message}"), next);
            }
            RecordError::Agent { bytes, source } if source.kind() == ErrorKind::FileTooLarge => {
                let megabytes = bytes.div_ceil(1_000_000);
                &format!(
                    "Raise `ulimit -f`, the limit on a file's size, to {megabytes} MB or more."
                )
            }
            RecordError::Agent { .. } => {
                "Set TMPDIR to a folder that you can write to and that is not mounted noexec."
            }
            RecordError::NoCommand => "Name one.",
            RecordError::Unwritable { .. } => {
                "Name a file in a folder that exists and that you can write to, such as `-o /tmp/run.warp`."
            }
            RecordError::Overwritten { .. } => "Give -o a name that the program does not write to.",
        };
        Self::new(CANNOT_PROFILE, message, next)
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        let next = "Use %p for the pid, %h for the host, %q{NAME} for a variable, \
            and %% for a percent sign.";
        Self::new(CANNOT_PROFILE, format!("{error}."), next)
    }
}

impl From<DestinationError> for Failure {
    fn from(error: DestinationError) -> Self {
        let option = match error.kind() {
            Kind::Json => "--json",
            Kind::Log => "--log-file",
            Kind::Facts => "--save",
            Kind::Recording | Kind::Page | Kind::Export | Kind::Nvprof => "-o",
        };
        let message = match &error {
            DestinationError::Refused { kind: Kind::Json, .. } => format!("--json={error}."),
            DestinationError::Exists { kind: Kind::Facts, path } => {
                format!("{} exists, and holds something other than saved facts.", path.display())
            }
            _ => format!("{error}."),
        };
        let next = match error {
            DestinationError::Refused { .. } => format!("Give {option} another name."),
            DestinationError::Exists { .. } => {
                format!("Add -f to replace it, or give {option} another name.")
            }
            DestinationError::Write { .. } => {
                format!("Check that its folder exists and has room, or give {option} another name.")
            }
        };
        let is_around_a_program = matches!(error.kind(), Kind::Recording | Kind::Json | Kind::Log);
        Self::new(if is_around_a_program { CANNOT_PROFILE } else { BAD_INPUT }, message, next)
    }
}

impl From<LaunchError> for Failure {
    fn from(error: LaunchError) -> Self {
        let message = format!("{error}.");
        match error {
            LaunchError::Start { program, source } => explain_start(&program, &source)
                .unwrap_or_else(|| {
                    Self::new(CANNOT_EXECUTE, message, "Check that it runs without warplight.")
                }),
            LaunchError::Wait(_) => {
                Self::new(CANNOT_PROFILE, message, "Read the recording with `warplight report`.")
            }
        }
    }
}

/// Why a program did not start, where the cause is a common one.
fn explain_start(program: &Path, error: &io::Error) -> Option<Failure> {
    let name = display_program(program);
    let failure = |code, what: &str, next: &str| {
        let next = advice_on_usage(program, &name).unwrap_or_else(|| next.to_owned());
        Some(Failure::new(code, format!("{name} {what}."), next))
    };
    let is_bare = program.components().count() == 1;
    match error.kind() {
        ErrorKind::NotFound if is_bare && program.is_file() => {
            let next = format!("It is in this folder: run `warplight ./{name}`.");
            failure(NOT_FOUND, "is not on the PATH", &next)
        }
        ErrorKind::NotFound if program.is_file() => failure(
            NOT_FOUND,
            "needs an interpreter or a loader that is missing",
            "Check its #! line, which Windows line endings also break, or what system it was built for.",
        ),
        ErrorKind::NotFound if ["ncu", "nsys"].map(Path::new).contains(&program) => failure(
            NOT_FOUND,
            "was not found on the PATH",
            "NVIDIA's installers do not put it there. `warplight doctor` lists each tool that is installed, with its path.",
        ),
        ErrorKind::NotFound if is_bare => failure(
            NOT_FOUND,
            "was not found on the PATH",
            "Check its spelling, or give its path. `warplight --help` lists warplight's own commands.",
        ),
        ErrorKind::NotFound => failure(
            NOT_FOUND,
            "does not exist",
            "Check the path, and that the program has been built.",
        ),
        _ if program.is_dir() => failure(CANNOT_EXECUTE, "is a folder", "Name the program in it."),
        ErrorKind::PermissionDenied => {
            let next = format!("Run `chmod +x {name}`, or put its interpreter first.");
            failure(CANNOT_EXECUTE, "may not be executed", &next)
        }
        _ => None,
    }
}

/// Advice for a word that stands where the program should, and is something else.
fn advice_on_usage(program: &Path, name: &str) -> Option<String> {
    let extension = program.extension().filter(|_| program.is_file());
    Some(match extension.and_then(|extension| extension.to_str()) {
        Some("py") => format!("Put the interpreter first: `warplight python {name}`."),
        Some("warp") => format!("To read a recording, run `warplight report {name}`."),
        _ if ["report", "demo", "doctor", "inspect"].contains(&name) => {
            format!("Put `{name}` straight after `warplight`, before any option.")
        }
        _ if name.contains('=') => format!("Put the variable first: `{name} warplight …`."),
        _ => return None,
    })
}
