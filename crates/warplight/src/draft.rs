//! A file that gets its name only once it is whole, so that no failure or kill leaves half of one.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use warplight_render::shell_words;

use crate::destination::{folder_of, is_program, is_recording};
use crate::failure::{BAD_INPUT, Failure, Outcome, reason};
use crate::recordings::is_nvprofs;
use crate::terminal;

pub(crate) struct Draft {
    file: File,
    path: PathBuf,
}

impl Draft {
    /// If it `makes_folder`, the folder of `path` need not exist yet.
    pub(crate) fn begin(path: &Path, makes_folder: bool, may_replace: bool) -> Outcome<Self> {
        check(path, may_replace, is_recording)?;
        Self::unchecked(path, makes_folder)
    }

    /// The same for a file of nvprof's, which may replace another.
    pub(crate) fn begin_nvprofs(path: &Path, may_replace: bool) -> Outcome<Self> {
        check(path, may_replace, |path| is_recording(path) && !is_nvprofs(path))?;
        Self::unchecked(path, false)
    }

    fn unchecked(path: &Path, makes_folder: bool) -> Outcome<Self> {
        let folder = Some(folder_of(path)).filter(|it| !makes_folder || it.exists());
        let file = tempfile::tempfile_in(folder.unwrap_or_else(|| folder_of(folder_of(path))));
        Ok(Self { file: file.map_err(|error| unwritable(path, &error))?, path: path.to_owned() })
    }

    pub(crate) fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// All are copied into place before any is named.
    pub(crate) fn publish(drafts: Vec<Self>) -> io::Result<()> {
        let copy = |Self { mut file, path }| {
            fs::create_dir_all(folder_of(&path))?;
            let mut copy = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder_of(&path))?;
            file.rewind()?;
            io::copy(&mut file, copy.as_file_mut())?;
            Ok((copy, path))
        };
        let copies = drafts.into_iter().map(copy).collect::<io::Result<Vec<_>>>()?;
        copies.into_iter().try_for_each(|(copy, path)| Ok(copy.persist(path).map(drop)?))
    }
}

/// Refuses what `path` holds. The recordings that `is_kept` picks are never replaced.
fn check(path: &Path, may_replace: bool, is_kept: fn(&Path) -> bool) -> Outcome<()> {
    if path.starts_with("-") {
        let message = "This cannot be written to standard output.";
        return Err(Failure::new(BAD_INPUT, message, "Give -o a name."));
    }
    let (what, next) = match path.symlink_metadata() {
        Ok(it) if !it.is_file() => ("is not a plain file", "Give -o another name."),
        Ok(_) if is_kept(path) => ("is a recording", "Give -o another name."),
        Ok(_) if is_program(path) => ("is a program", "Give -o another name."),
        Ok(_) if !may_replace => ("exists", "Add -f to replace it."),
        _ => return Ok(()),
    };
    Err(Failure::new(BAD_INPUT, format!("{} {what}.", path.display()), next))
}

/// Refuses to write over one of the `inputs`.
pub(crate) fn spare(output: &Path, inputs: &[PathBuf]) -> Outcome<()> {
    let real = output.canonicalize().ok().filter(|real| real.is_file());
    if real.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == real) {
        let message = format!("{} is one of the files being read.", output.display());
        return Err(Failure::new(BAD_INPUT, message, "Give -o another name."));
    }
    Ok(())
}

pub(crate) fn announce(path: &Path) {
    terminal::to_stderr(|out| writeln!(out, "Wrote {}", shell_words(&[path.to_string_lossy()])));
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let message = format!("{} could not be written: {}.", path.display(), reason(error));
    Failure::new(
        BAD_INPUT,
        message,
        "Check that its folder exists and has room, or give -o another.",
    )
}
