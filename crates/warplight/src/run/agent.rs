//! The embedded agent, put where the driver can load it from.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, StatVfsMountFlags};

use crate::failure::{CANNOT_PROFILE, Failure, Outcome, reason};

static LIBRARY: &[u8] = include_bytes!(env!("WARPLIGHT_AGENT"));

pub(super) enum Agent {
    /// In a private folder, where it stays for later runs and for children that outlive this one.
    OnDisk(PathBuf),
    /// Where no folder will do. It lasts only as long as this process.
    InMemory(File),
}

impl Agent {
    pub(super) fn unpack() -> Outcome<Self> {
        let user = rustix::process::geteuid().as_raw();
        let home = env::var_os("HOME").map(|home| Path::new(&home).join(".cache"));
        let parents =
            [Some(env::temp_dir()), env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from), home];
        let on_disk = parents.into_iter().flatten().find_map(|parent| place_in(&parent, user).ok());
        on_disk.map(Self::OnDisk).map_or_else(in_memory, Ok).map_err(|error| {
            let message = format!(
                "warplight's agent could not be unpacked, on disk or in memory: {}.",
                reason(&error)
            );
            Failure::new(
                CANNOT_PROFILE,
                message,
                "Set TMPDIR to a folder that you can write to and that is not mounted noexec.",
            )
        })
    }

    /// An absolute path that the program and its children can load.
    pub(super) fn path(&self) -> PathBuf {
        match self {
            Self::OnDisk(path) => path.clone(),
            Self::InMemory(file) => {
                format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
            }
        }
    }
}

/// Nobody else may be able to swap the library: not in its folder, nor by renaming that folder.
fn place_in(parent: &Path, user: u32) -> io::Result<PathBuf> {
    let parent = parent.canonicalize()?;
    for above in parent.ancestors() {
        let metadata = fs::metadata(above)?;
        let is_shared = metadata.mode() & (libc::S_IWGRP | libc::S_IWOTH) != 0
            && metadata.mode() & libc::S_ISVTX == 0;
        require([0, user].contains(&metadata.uid()) && !is_shared)?;
    }
    require(!rustix::fs::statvfs(&parent)?.f_flag.contains(StatVfsMountFlags::NOEXEC))?;

    let is_private =
        |metadata: &fs::Metadata| metadata.uid() == user && metadata.mode() & 0o077 == 0;
    let folder = parent.join(format!("warplight-{user}"));
    // It may be there from an earlier run, and is checked either way.
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    require(
        fs::symlink_metadata(&folder)
            .is_ok_and(|metadata| metadata.is_dir() && is_private(&metadata)),
    )?;

    let path = folder.join(format!("agent-{:08x}.so", crc32fast::hash(LIBRARY)));
    let is_ours = fs::symlink_metadata(&path)
        .is_ok_and(|metadata| metadata.is_file() && is_private(&metadata));
    if !(is_ours && fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY)) {
        let mut fresh = tempfile::NamedTempFile::new_in(&folder)?;
        fresh.write_all(LIBRARY)?;
        fresh.persist(&path)?;
    }
    Ok(path)
}

fn require(condition: bool) -> io::Result<()> {
    if condition { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

fn in_memory() -> io::Result<Agent> {
    let mut file = File::from(rustix::fs::memfd_create("warplight-agent", MemfdFlags::CLOEXEC)?);
    file.write_all(LIBRARY)?;
    Ok(Agent::InMemory(file))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn user() -> u32 {
        rustix::process::geteuid().as_raw()
    }

    fn private_folder() -> tempfile::TempDir {
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap()
    }

    #[test]
    fn a_changed_library_is_replaced() {
        let parent = private_folder();
        let path = place_in(parent.path(), user()).unwrap();
        fs::write(&path, "something else").unwrap();
        assert_eq!(place_in(parent.path(), user()).unwrap(), path);
        assert!(fs::read(path).unwrap() == LIBRARY);
    }

    #[test]
    fn a_folder_that_others_can_enter_is_refused() {
        let parent = private_folder();
        let path = place_in(parent.path(), user()).unwrap();
        fs::set_permissions(path.parent().unwrap(), fs::Permissions::from_mode(0o777)).unwrap();
        assert!(place_in(parent.path(), user()).is_err());
    }

    #[test]
    fn a_link_in_place_of_the_folder_is_refused() {
        let (parent, elsewhere) = (private_folder(), private_folder());
        symlink(&elsewhere, parent.path().join(format!("warplight-{}", user()))).unwrap();
        assert!(place_in(parent.path(), user()).is_err());
    }
}
