//! Whether a file may be written, asked before a long run and not after it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::Access;
use warplight_format::Recording;

use crate::failure::reason;
use crate::recordings::is_nvprofs;

/// Why no output may go to `path`, even with `--force`.
pub(crate) fn objection(path: &Path, command: &[OsString]) -> Option<&'static str> {
    if path == Path::new("-") {
        return Some("would be standard output, which is the program's");
    }
    let real = path.canonicalize().ok().filter(|real| real.is_file())?;
    let is_in_command =
        command.iter().any(|word| Path::new(word).canonicalize().is_ok_and(|word| word == real));
    (is_in_command || is_program(&real)).then_some("is a program or a part of the command")
}

pub(crate) fn is_program(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(4).read_to_end(&mut start));
    start.starts_with(b"\x7fELF") || start.starts_with(b"#!")
}

/// Whether it is one of ours or of nvprof's.
pub(crate) fn is_recording(path: &Path) -> bool {
    is_nvprofs(path)
        || (path.is_file() && File::open(path).is_ok_and(|file| Recording::open(file).is_ok()))
}

/// Why a report on `command` cannot or must not be written to `path`.
pub(crate) fn why_unwritable(path: &Path, command: &[OsString]) -> Option<String> {
    if path.is_dir() {
        return Some("it is a folder".to_owned());
    }
    if is_recording(path) {
        return Some("it is a recording".to_owned());
    }
    if let Some(objection) = objection(path, command) {
        return Some(format!("it {objection}"));
    }
    let needed = if path.exists() { path } else { folder_of(path) };
    rustix::fs::access(needed, Access::WRITE_OK).err().map(|error| reason(&error.into()))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
