//! Names for the files that people mistake for a recording.

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"NVIDIA Tegra Profiler Report", "an Nsight Systems report; open it with `nsys stats`"),
    (b"NVR\0", "an Nsight Compute report; open it with `ncu --import`"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x7fELF", "a program; to profile it, leave out `report`"),
    (b"#!", "a script; to profile it, leave out `report`"),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
    (b"\x89WARP\n", "a recording whose line endings were converted; copy it again in binary mode"),
    (
        b"\x89WARP\r\r",
        "a recording whose line endings were converted; copy it again in binary mode",
    ),
    (b"\xff\xfe", "UTF-16 text, as PowerShell's `>` writes; copy the recording with scp instead"),
    (b"{", "JSON, such as a report or a torch.profiler trace"),
];

/// What a file that starts with these bytes is, if that can be told.
pub(crate) fn identify(start: &[u8]) -> Option<&'static str> {
    if start.get(257..262) == Some(b"ustar") {
        return Some("a tar archive; unpack it first");
    }
    SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map(|&(_, name)| name)
}
