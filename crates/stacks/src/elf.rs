//! An executable or a library on disk, as far as unwinding and finding Python need it.
//!
//! Its parts are copied and not mapped. A program may unload a library and write over its file, and
//! touching a mapping of that would be fatal.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Arc, Mutex, Weak};

use framehop::ExplicitModuleSectionInfo;
use object::elf::{FileHeader64, PF_X, PT_LOAD, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, ReadCache};

const WANTED: [&str; 6] = [".text", ".got", ".eh_frame", ".eh_frame_hdr", ".dynsym", ".dynstr"];
const LARGEST_SECTION: u64 = 256 << 20;

pub(crate) type Section = Arc<[u8]>;

/// A file's device, inode and time of change, and an offset in it.
type Identity = (u64, u64, (i64, i64), u64);

/// A file, with where a process has it.
pub(crate) struct Image {
    file: File,
    endian: Endianness,
    /// Each section's addresses and its offset in the file.
    sections: BTreeMap<&'static str, (Range<u64>, u64)>,
    /// What is added to the file's addresses to give the process's.
    pub(crate) bias: u64,
}

impl Image {
    /// The file whose code from `offset` on is mapped at `start`.
    pub(crate) fn open(path: &str, start: u64, offset: u64) -> Option<Self> {
        // A program may map a device, and opening one can have effects.
        fs::metadata(path).ok().filter(|it| it.is_file())?;
        let data = ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<Endianness>::parse(&data).ok()?;
        let endian = header.endian().ok()?;
        let code = header.program_headers(endian, &data).ok()?.iter().find(|it| {
            it.p_type(endian) == PT_LOAD
                && it.p_flags(endian).contains(PF_X)
                && offset < it.p_offset(endian).saturating_add(it.p_filesz(endian))
        })?;
        let bias = start
            .wrapping_sub(offset)
            .wrapping_add(code.p_offset(endian))
            .wrapping_sub(code.p_vaddr(endian));
        let table = header.sections(endian, &data).ok()?;
        let locate = |name: &'static str| {
            let (_, section) = table.section_by_name(endian, name.as_bytes())?;
            let start = section.sh_addr(endian);
            Some((
                name,
                (start..start.checked_add(section.sh_size(endian))?, section.sh_offset(endian)),
            ))
        };
        let sections = WANTED.into_iter().filter_map(locate).collect();
        Some(Self { file: data.into_inner(), endian, sections, bias })
    }

    pub(crate) fn unwind_tables(&self) -> ExplicitModuleSectionInfo<Section> {
        let addresses = |name| Some(self.sections.get(name)?.0.clone());
        ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: self.contents(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: self.contents(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        }
    }

    /// Where the process has each of these symbols that the file defines and exports.
    pub(crate) fn exports<'a>(&self, wanted: &[&'a str]) -> Option<Vec<(&'a str, u64)>> {
        let (symbols, names) = (self.contents(".dynsym")?, self.contents(".dynstr")?);
        let symbols = object::slice_from_all_bytes::<Sym64<Endianness>>(&symbols).ok()?;
        let export = |symbol: &Sym64<Endianness>| {
            let name = names
                .get(symbol.st_name(self.endian) as usize..)?
                .split(|&byte| byte == 0)
                .next()?;
            let name = wanted
                .iter()
                .find(|it| it.as_bytes() == name && !symbol.is_undefined(self.endian))?;
            Some((*name, symbol.st_value(self.endian).wrapping_add(self.bias)))
        };
        Some(symbols.iter().filter_map(export).collect())
    }

    /// The processes of a program mostly have the same libraries, and share one copy.
    fn contents(&self, name: &str) -> Option<Section> {
        static COPIES: Mutex<BTreeMap<Identity, Weak<[u8]>>> = Mutex::new(BTreeMap::new());
        let ((addresses, offset), file) = (self.sections.get(name)?, self.file.metadata().ok()?);
        let identity = (file.dev(), file.ino(), (file.ctime(), file.ctime_nsec()), *offset);
        // In a forked child the lock may be held for good.
        let mut copies = COPIES.try_lock().ok();
        if let Some(copy) = copies.as_ref().and_then(|it| it.get(&identity)?.upgrade()) {
            return Some(copy);
        }
        let size = Some(addresses.end - addresses.start).filter(|&size| size <= LARGEST_SECTION)?;
        let mut copy: Section = std::iter::repeat_n(0, size as usize).collect();
        self.file.read_exact_at(Arc::get_mut(&mut copy)?, *offset).ok()?;
        if let Some(copies) = &mut copies {
            copies.retain(|_, copy| copy.strong_count() > 0);
            copies.insert(identity, Arc::downgrade(&copy));
        }
        Some(copy)
    }
}
