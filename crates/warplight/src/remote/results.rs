//! Where a remote run's files go on this machine.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use warplight_format::other_hosts_folder;

use super::parcel::Parcel;
use super::{JSON, OUTPUT};
use crate::cli::{Capture, Results};
use crate::failure::{CANNOT_PROFILE, Failure, Outcome, reason};
use crate::run::{self, Output};
use crate::terminal;

pub(super) struct Destinations<'a> {
    capture: &'a Capture,
    program: &'a [OsString],
    json: Option<PathBuf>,
}

impl<'a> Destinations<'a> {
    /// Fails now, and not after a long run. Nothing here changes until the files have come.
    pub(super) fn check(
        capture: &'a Capture,
        results: &Results,
        program: &'a [OsString],
    ) -> Outcome<Self> {
        let (json, output) = (run::json_file(results)?, Output::create(capture, program)?);
        json.as_ref().map(|path| run::check_json(path, &output, program)).transpose()?;
        Ok(Self { capture, program, json })
    }

    pub(super) fn fill(self, mut parcel: Parcel) -> Outcome<()> {
        let Some(recording) = parcel.take(OUTPUT) else { return Ok(()) };
        let mut output = Output::create(self.capture, self.program)?;
        store(recording, &output.path)?;
        output.keep();
        let (theirs, ours) =
            (other_hosts_folder(OUTPUT.as_ref()), other_hosts_folder(&output.path));
        for (name, file) in parcel.take_folder(&theirs) {
            let _ = fs::create_dir(&ours);
            store(file, &ours.join(name))?;
        }
        if let Some((path, file)) = self.json.zip(parcel.take(JSON)) {
            store(file, &path)?;
        }
        terminal::to_stderr(|out| output.write_footer(out, "\n"));
        Ok(())
    }
}

/// The other machine's copy is about to go, so this one must have reached the disk.
fn store(mut from: File, path: &Path) -> Outcome<()> {
    let mut copy = || {
        let mut file = File::create(path)?;
        io::copy(&mut from, &mut file)?;
        if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
    };
    copy().map_err(|error| {
        let message = format!("{} could not be written: {}.", path.display(), reason(&error));
        Failure::new(CANNOT_PROFILE, message, "Make room for it.")
    })
}
