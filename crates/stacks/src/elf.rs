//! An executable or a library on disk, as far as unwinding and finding Python need it.

use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;

use framehop::ExplicitModuleSectionInfo;
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

/// A file, with where a process has it.
pub(crate) struct Image {
    bytes: Arc<Mmap>,
    /// What is added to the file's addresses to give the process's.
    pub(crate) bias: u64,
}

/// A part of a file.
#[derive(Clone)]
pub(crate) struct Section(Arc<Mmap>, Range<usize>);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.get(self.1.clone()).unwrap_or_default()
    }
}

impl Image {
    /// The file whose code from `offset` on is mapped at `start`.
    pub(crate) fn open(path: &str, start: u64, offset: u64) -> Option<Self> {
        // A program may map a device, and opening one can have effects.
        std::fs::metadata(path).ok().filter(|it| it.is_file())?;
        // SAFETY: the program has this file mapped too, and would not survive its being cut either.
        let bytes = Arc::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?);
        let elf = ElfFile64::<Endianness>::parse(&bytes[..]).ok()?;
        let endian = elf.endian();
        let code = elf.elf_program_headers().iter().find(|it| {
            it.p_type(endian) == object::elf::PT_LOAD
                && it.p_flags(endian).contains(object::elf::PF_X)
                && offset < it.p_offset(endian).saturating_add(it.p_filesz(endian))
        })?;
        let shift = code.p_offset(endian).wrapping_sub(code.p_vaddr(endian));
        Some(Self { bias: start.wrapping_sub(offset).wrapping_add(shift), bytes })
    }

    pub(crate) fn unwind_tables(&self) -> Option<ExplicitModuleSectionInfo<Section>> {
        let elf = self.parse()?;
        let addresses = |name| {
            let section = elf.section_by_name(name)?;
            Some(section.address()..section.address().checked_add(section.size())?)
        };
        let contents = |name| {
            let (start, size) = elf.section_by_name(name)?.file_range()?;
            Some(Section(self.bytes.clone(), start as usize..start.checked_add(size)? as usize))
        };
        Some(ExplicitModuleSectionInfo {
            base_svma: 0,
            text_svma: addresses(".text"),
            text: None,
            stubs_svma: None,
            stub_helper_svma: None,
            got_svma: addresses(".got"),
            unwind_info: None,
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: contents(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: contents(".eh_frame_hdr"),
            debug_frame: None,
            text_segment_svma: None,
            text_segment: None,
        })
    }

    /// Where the process has a symbol that this file defines and exports.
    pub(crate) fn export(&self, name: &str) -> Option<u64> {
        let elf = self.parse()?;
        let mut exports = elf.dynamic_symbols().filter(ObjectSymbol::is_definition);
        let symbol = exports.find(|it| it.name_bytes() == Ok(name.as_bytes()))?;
        Some(symbol.address().wrapping_add(self.bias))
    }

    fn parse(&self) -> Option<ElfFile64<'_, Endianness>> {
        ElfFile64::parse(&self.bytes[..]).ok()
    }
}
