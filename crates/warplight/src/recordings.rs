//! Opening the recordings that the user names.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::NamedTempFile;
use warplight_analysis::Input;
use warplight_format::{EXTENSION, OpenError, Recording, other_hosts_folder};
use warplight_nvprof::{ImportError, SIGNATURE};

use crate::failure::{BAD_INPUT, Failure, Outcome, reason};

/// How the names of nvprof's files usually end, for finding them in a folder.
const NVPROFS: [&str; 3] = ["nvvp", "nvprof", "prof"];
/// How much of a pipe is read before deciding whether it holds a recording at all.
const SAMPLE: u64 = 32 << 20;

/// Each file, with what its run wrote on other hosts, and the recordings in each folder.
pub(crate) fn open_all(paths: &[PathBuf]) -> Outcome<Vec<Input>> {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(open(path)?);
            inputs.extend(from_other_hosts(path)?);
            continue;
        }
        let found = in_folder(path)?;
        if found.is_empty() {
            let message = format!("{} is a folder with no recording in it.", path.display());
            return Err(Failure::new(
                BAD_INPUT,
                message,
                "Name the folder that holds the .warp files.",
            ));
        }
        inputs.extend(found);
    }
    Ok(inputs)
}

pub(crate) fn from_other_hosts(recording: &Path) -> Outcome<Vec<Input>> {
    in_folder(&other_hosts_folder(recording))
}

/// A rank that was killed as it started leaves nothing to read, which must not hide the others.
fn in_folder(folder: &Path) -> Outcome<Vec<Input>> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_recording = |path: &PathBuf| {
        // macOS leaves a `._` file beside each that it copies.
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_imported = |it| NVPROFS.iter().any(|known| it == *known) && is_nvprofs(path);
        !is_hidden
            && path.is_file()
            && path.extension().is_some_and(|it| it == EXTENSION || is_imported(it))
    };
    let mut paths: Vec<_> = paths.filter(is_recording).collect();
    paths.sort();
    let opened = paths.iter().map(|path| (path, read(path)));
    let opened = opened.filter(|(_, read)| {
        !matches!(read, Err(Refusal::Ours(OpenError::Empty | OpenError::NoSegment)))
    });
    opened.map(|(path, read)| named(path, read)).collect()
}

fn open(path: &Path) -> Outcome<Input> {
    named(path, read(path))
}

/// A file that holds a recording, from its start.
pub(crate) fn checked(path: &Path) -> Outcome<File> {
    let check = || {
        let mut file = as_recording(path)?;
        Recording::open(file.try_clone()?)?;
        file.rewind()?;
        Ok(file)
    };
    check().map_err(|error| refusal(&name_of(path), error))
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "Standard input".to_owned() } else { path.display().to_string() }
}

fn named(path: &Path, read: Result<Recording, Refusal>) -> Outcome<Input> {
    let name = name_of(path);
    Ok(Input { recording: read.map_err(|error| refusal(&name, error))?, name })
}

fn refusal(name: &str, error: Refusal) -> Failure {
    let error = match error {
        Refusal::Ours(error) => error,
        Refusal::Nvprofs(error) => {
            let next = match error {
                ImportError::Nsys => "Open it with `nsys stats`.",
                ImportError::Foreign => "Give a file that warplight or `nvprof -o` saved.",
                ImportError::Damaged(_) => "Copy it again, or record again.",
                ImportError::Io(_) => "Make room there, or set TMPDIR to another.",
            };
            return Failure::new(BAD_INPUT, format!("{name} {error}."), next);
        }
    };
    let (what, next) = match &error {
        OpenError::Io(error) => (
            format!("cannot be read: {}", reason(error)),
            "Check the path: a run names its recording in its last line.",
        ),
        OpenError::Newer(_) => (
            error.to_string(),
            "Upgrade warplight, or run `warplight report` where it was recorded.",
        ),
        OpenError::Empty | OpenError::NoSegment => {
            (error.to_string(), "Copy it again, or record again.")
        }
        OpenError::Foreign(_) => (
            error.to_string(),
            "Give a file that `warplight PROGRAM` saved; its name ends in .warp.",
        ),
    };
    Failure::new(BAD_INPUT, format!("{name} {what}."), next)
}

enum Refusal {
    Ours(OpenError),
    Nvprofs(ImportError),
}

impl<E: Into<OpenError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Ours(error.into())
    }
}

fn read(path: &Path) -> Result<Recording, Refusal> {
    Ok(Recording::open(as_recording(path)?)?)
}

/// The file itself, or else a copy in our own format that can be read at any place.
fn as_recording(path: &Path) -> Result<File, Refusal> {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    let mut file = File::open(path)?;
    if file.is_terminal() {
        return Err(OpenError::Foreign(Some("a terminal")).into());
    }
    if file.metadata()?.is_file() {
        return if is_sqlite(&file) { convert(path) } else { Ok(file) };
    }
    // Segments are read out of order, which a pipe does not allow.
    let mut copy = NamedTempFile::new()?;
    if io::copy(&mut file.by_ref().take(SAMPLE), &mut copy)? == SAMPLE {
        match Recording::open(copy.reopen()?) {
            Err(error @ OpenError::Foreign(_)) if !is_sqlite(copy.as_file()) => {
                return Err(error.into());
            }
            _ => io::copy(&mut file, &mut copy)?,
        };
    }
    if is_sqlite(copy.as_file()) { convert(copy.path()) } else { Ok(copy.into_file()) }
}

pub(crate) fn is_nvprofs(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| is_sqlite(&file))
}

fn is_sqlite(file: &File) -> bool {
    let mut start = [0; SIGNATURE.len()];
    file.read_exact_at(&mut start, 0).is_ok() && start == *SIGNATURE
}

fn convert(path: &Path) -> Result<File, Refusal> {
    let convert = || {
        let mut file = tempfile::tempfile()?;
        warplight_nvprof::import(path, &mut file).map(|()| file)
    };
    convert().map_err(Refusal::Nvprofs)
}
