//! Telling what kind of file something is from its first bytes. This is the only table of signatures.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::header::MAGIC;

/// A kind of file that people give to warplight, rightly or by mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Recording,
    /// A recording whose line endings were converted as it was copied.
    MangledRecording,
    Sqlite,
    Json,
    NsysReport,
    NcuReport,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Zip,
    Tar,
    Elf,
    Script,
    GitLfsPointer,
    Utf16Text,
    Pdf,
    Image,
}

struct Signature {
    offset: usize,
    bytes: &'static [u8],
    kind: FileKind,
}

const fn prefix(bytes: &'static [u8], kind: FileKind) -> Signature {
    Signature { offset: 0, bytes, kind }
}

/// The first match wins. A tar archive starts with its first member's name, which can be anything.
const SIGNATURES: &[Signature] = &[
    prefix(&MAGIC, FileKind::Recording),
    Signature { offset: 257, bytes: b"ustar", kind: FileKind::Tar },
    prefix(b"\x89WARP\n\x1a", FileKind::MangledRecording),
    prefix(b"\x89WARP\r\r\n", FileKind::MangledRecording),
    prefix(b"SQLite format 3\0", FileKind::Sqlite),
    prefix(b"{", FileKind::Json),
    prefix(b"NVIDIA Tegra Profiler Report", FileKind::NsysReport),
    prefix(b"NVR\0", FileKind::NcuReport),
    prefix(b"\x1f\x8b", FileKind::Gzip),
    prefix(b"\x28\xb5\x2f\xfd", FileKind::Zstd),
    prefix(b"\xfd7zXZ\0", FileKind::Xz),
    prefix(b"BZh91AY", FileKind::Bzip2),
    prefix(b"PK\x03\x04", FileKind::Zip),
    prefix(b"\x7fELF", FileKind::Elf),
    prefix(b"#!", FileKind::Script),
    prefix(b"version https://git-lfs", FileKind::GitLfsPointer),
    prefix(b"\xff\xfe", FileKind::Utf16Text),
    prefix(b"%PDF-", FileKind::Pdf),
    prefix(b"\x89PNG", FileKind::Image),
    prefix(b"\xff\xd8\xff", FileKind::Image),
];

impl FileKind {
    /// How many of a file's first bytes are enough to tell any kind.
    pub const PEEK_LENGTH: usize = 262;

    /// The kind of a file that starts with these bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        let matches = |signature: &&Signature| {
            start.get(signature.offset..).is_some_and(|rest| rest.starts_with(signature.bytes))
        };
        SIGNATURES.iter().find(matches).map(|signature| signature.kind)
    }

    /// The kind of a regular file, whose position is left as it is.
    pub fn of_file(file: &File) -> Option<Self> {
        let mut start = [0; Self::PEEK_LENGTH];
        let length = file.read_at(&mut start, 0).ok()?;
        Self::of(&start[..length])
    }

    /// What to tell someone who gave such a file in place of a recording. It follows "it is".
    pub(crate) fn advice(self) -> Option<&'static str> {
        Some(match self {
            Self::MangledRecording => {
                "a recording whose line endings were converted; copy it again in binary mode"
            }
            Self::Json => "JSON, but not a trace of torch.profiler",
            Self::NsysReport => "an Nsight Systems report; give its path, and not its bytes",
            Self::NcuReport => "an Nsight Compute report; open it with `ncu --import`",
            Self::Gzip => "compressed with gzip; unpack it first",
            Self::Zstd => "compressed with zstd; unpack it first",
            Self::Xz => "compressed with xz; unpack it first",
            Self::Zip => "a zip archive; unpack it first",
            Self::Tar => "a tar archive; unpack it first",
            Self::Elf => "a program; to profile it, leave out `report`",
            Self::Script => "a script; to profile it, leave out `report`",
            Self::GitLfsPointer => "a Git LFS pointer; fetch the file with `git lfs pull`",
            Self::Utf16Text => {
                "UTF-16 text, as PowerShell's `>` writes; copy the recording with scp instead"
            }
            Self::Recording | Self::Sqlite | Self::Bzip2 | Self::Pdf | Self::Image => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_is_found_within_the_peeked_bytes() {
        for signature in SIGNATURES {
            let mut start = [&vec![b' '; signature.offset], signature.bytes].concat();
            start.resize(FileKind::PEEK_LENGTH, 0);
            assert_eq!(FileKind::of(&start), Some(signature.kind));
        }
        assert_eq!(FileKind::of(b"plain text"), None);
    }
}
