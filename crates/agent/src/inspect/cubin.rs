//! What is kept of a module: its kernels' code, and what its metadata says of them.
//!
//! The code of NVIDIA's own libraries is never kept.
//!
//! The program's threads run this, as they load a module or end a measured launch.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;
use warplight_format::{Access, Code, Events, Instruction};
use warplight_names::{is_nvidias_library, may_be_nvidias_kernel};

use super::lines::{LineTable, Lines};
use crate::os::callers::is_called_from;

/// The attribute that gives a kernel's count of `mbarrier`s, which tensor copies report to.
const BARRIER_COUNT: u8 = 0x38;
/// The attribute that lists the symbols of the driver's functions that it calls.
const EXTERNALS: u8 = 0x0f;
/// The form of attribute that has a length, and then that many bytes.
const SIZED: u8 = 4;
/// From this version of the ABI on, the chip is in the second byte of the header's flags.
const CHIP_IN_SECOND_BYTE: u8 = 8;
/// The nine lowest bits of an instruction say what it does, from Turing to Blackwell.
const OPCODE_MASK: u16 = 0x1ff;
/// Those of the loads, stores and atomics with a generic address, and of a call to another module or through a pointer.
const NOT_PLAIN: [u16; 6] = [0x180, 0x185, 0x18a, 0x18b, 0x1a2, 0x143];
const BAR: u16 = 0x11d;
const SHFL: u16 = 0x189;
const MAX_KERNEL_SIZE: usize = 2 << 20;

/// One kernel's instructions, without its constants or anything else of its module.
pub(super) struct KernelCode {
    pub(super) row: Code,
    bytes: Vec<u8>,
    pub(super) lines: Lines,
}

fn opcode(instruction: &[u8]) -> Option<u16> {
    Some(u16::from_le_bytes(*instruction.first_chunk()?) & OPCODE_MASK)
}

impl KernelCode {
    /// Which of a barrier and a shuffle the instruction at an offset is, if either.
    pub(super) fn exchange_at(&self, offset: u32) -> Option<Access> {
        match opcode(self.bytes.get(offset as usize..)?)? {
            BAR => Some(Access::BARRIER),
            SHFL => Some(Access::SHUFFLE),
            _ => None,
        }
    }

    pub(super) fn add_to(&self, events: &mut Events) {
        let code = events.codes.len() as u32;
        events.codes.push(self.row);
        let instructions = self.bytes.as_chunks::<{ Instruction::BYTES as usize }>().0;
        for (offset, bytes) in (0..).step_by(Instruction::BYTES as usize).zip(instructions) {
            let line = self.lines.at(offset).cloned().unwrap_or_default();
            let [file, text] = [&line.file, &line.text].map(|text| events.strings.intern(text));
            let words = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
            events.instructions.push(Instruction { code, words, file, line: line.number, text });
        }
    }
}

pub(super) struct Cubin {
    chip: u32,
    line_table: LineTable,
    with_barriers: Vec<String>,
    /// The kernels that have functions of the program's which were not inlined.
    with_functions: Vec<String>,
    /// The code of the kernels that have not been asked for.
    unused: FxHashMap<String, Vec<u8>>,
    used: FxHashMap<String, Arc<KernelCode>>,
}

impl Cubin {
    /// Keeps what is of use, since the driver does not keep the image. Only the thread that is loading
    /// the module can tell whose it is.
    pub(super) fn read(image: &[u8]) -> Option<Self> {
        let file = ElfFile64::<object::LittleEndian>::parse(image).ok()?;
        let named = |prefix: &'static str| {
            file.sections().filter_map(move |section| {
                Some((section.name().ok()?.strip_prefix(prefix)?, section.data().ok()?))
            })
        };
        let with_barriers = named(".nv.info.")
            .filter(|(_, attributes)| attribute(attributes, BARRIER_COUNT).is_some())
            .map(|(kernel, _)| kernel.to_owned());
        // Their symbols are `$kernel$function`.
        let with_functions = file.symbols().filter_map(|symbol| {
            Some(symbol.name().ok()?.strip_prefix('$')?.split_once('$')?.0.to_owned())
        });
        let is_nvidias = is_called_from(is_nvidias_library);
        let code = named(".text.")
            .filter(|(_, code)| !is_nvidias && code.len() <= MAX_KERNEL_SIZE)
            .map(|(kernel, code)| (kernel.to_owned(), code.to_vec()));
        // The header's bytes, which parsing has checked.
        let (abi, flags) = (image[8], &image[48..]);
        Some(Self {
            chip: flags[usize::from(abi >= CHIP_IN_SECOND_BYTE)].into(),
            line_table: LineTable::read(&file).unwrap_or_default(),
            with_barriers: with_barriers.collect(),
            with_functions: with_functions.collect(),
            unused: code.collect(),
            used: FxHashMap::default(),
        })
    }

    pub(super) fn may_copy_tensors(&self, kernel: &str) -> bool {
        self.with_barriers.iter().any(|name| name == kernel)
    }

    /// Whether a kernel's code is known, names the space of each access, and calls none but the compiler's own functions.
    pub(super) fn is_plain(&mut self, kernel: &str) -> bool {
        let is_plain =
            |bytes: &[u8]| opcode(bytes).is_some_and(|opcode| !NOT_PLAIN.contains(&opcode));
        !self.with_functions.iter().any(|name| name == kernel)
            && self.code(kernel).is_some_and(|code| {
                code.bytes.chunks_exact(Instruction::BYTES as usize).all(is_plain)
            })
    }

    /// The code of a kernel that this thread is launching, unless it may be NVIDIA's.
    pub(super) fn code(&mut self, kernel: &str) -> Option<Arc<KernelCode>> {
        if let Some((name, bytes)) = self.unused.remove_entry(kernel) {
            let lines = self.line_table.lines(kernel);
            // A library that is linked statically shows only in its kernels' names. It has no lines.
            if (lines.is_empty() && may_be_nvidias_kernel(kernel))
                || is_called_from(is_nvidias_library)
            {
                return None;
            }
            let mut hasher = DefaultHasher::new();
            (kernel, &bytes, &lines).hash(&mut hasher);
            let row = Code { id: hasher.finish().max(1), chip: self.chip };
            self.used.insert(name, Arc::new(KernelCode { row, bytes, lines }));
        }
        self.used.get(kernel).cloned()
    }
}

/// The kernels of a module that call `printf`.
pub(super) fn printing_kernels(image: &[u8]) -> Option<Vec<String>> {
    let file = ElfFile64::<object::LittleEndian>::parse(image).ok()?;
    let print = u32::try_from(file.symbol_by_name("vprintf")?.index().0).ok()?.to_le_bytes();
    let printing_kernels = file.sections().filter_map(|section| {
        let kernel = section.name().ok()?.strip_prefix(".nv.info.")?;
        let calls = attribute(section.data().ok()?, EXTERNALS)?;
        calls.as_chunks().0.contains(&print).then(|| kernel.to_owned())
    });
    Some(printing_kernels.collect())
}

/// The bytes that follow an attribute, if a kernel has it.
fn attribute(mut attributes: &[u8], wanted: u8) -> Option<&[u8]> {
    while let &[form, id, low, high, ref rest @ ..] = attributes {
        let length = if form == SIZED { usize::from(u16::from_le_bytes([low, high])) } else { 0 };
        let (value, rest) = rest.split_at_checked(length)?;
        if id == wanted {
            return Some(value);
        }
        attributes = rest;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Built by `nvcc -cubin -lineinfo -arch=sm_90 -include cstdio lines.cu`.
    static CUBIN: &[u8] = include_bytes!("../../tests/lines.cubin");

    fn recorded(kernel: &str) -> Events {
        let mut events = Events::default();
        Cubin::read(CUBIN).unwrap().code(kernel).inspect(|code| code.add_to(&mut events));
        events
    }

    #[test]
    fn each_kernel_has_its_own_lines_and_none_of_the_toolkits() {
        let numbers = |kernel| {
            let Events { instructions, strings, .. } = recorded(kernel);
            assert!(instructions.iter().all(|row| strings[row.file].ends_with("lines.cu")));
            instructions.iter().map(|row| row.line).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(numbers("adds"), [3, 4, 5].into());
        assert!(numbers("waits").iter().all(|&number| number > 6));
        assert!(numbers("absent").is_empty());
    }

    #[test]
    fn an_inlined_load_is_on_the_line_that_calls_it() {
        const LDSM: u32 = 0x83b;
        let events = recorded("tiles");
        assert_eq!(events.codes[0].chip, 90);
        let loads = events.instructions.iter().filter(|row| row.words[0] & 0xfff == LDSM);
        let mut lines: Vec<_> = loads.map(|row| row.line).collect();
        lines.sort_unstable();
        assert_eq!(lines, [27, 27, 28, 28]);
    }

    #[test]
    fn a_kernel_with_a_name_of_nvidias_is_kept_only_if_it_was_built_with_lines() {
        let mut stripped =
            Cubin { line_table: LineTable::default(), ..Cubin::read(CUBIN).unwrap() };
        assert!(stripped.code("cublas_lookalike").is_none() && stripped.code("adds").is_some());
        assert!(!recorded("cublas_lookalike").instructions.is_empty());
    }

    #[test]
    fn a_kernel_with_barriers_may_copy_tensors() {
        let cubin = Cubin::read(CUBIN).unwrap();
        assert_eq!(["adds", "waits"].map(|kernel| cubin.may_copy_tensors(kernel)), [false, true]);
    }

    #[test]
    fn a_kernel_with_a_generic_address_or_a_call_is_not_plain() {
        let mut cubin = Cubin::read(CUBIN).unwrap();
        assert!(["adds", "tiles"].iter().all(|kernel| cubin.is_plain(kernel)));
        for kernel in ["generic", "calls", "prints", "asserts", "absent"] {
            assert!(!cubin.is_plain(kernel), "{kernel}");
        }
    }

    #[test]
    fn a_barrier_is_known_by_its_opcode() {
        let mut cubin = Cubin::read(CUBIN).unwrap();
        let exchanges = ["adds", "tiles"].map(|kernel| {
            let code = cubin.code(kernel).unwrap();
            let offsets = (0..=code.bytes.len() as u32).step_by(Instruction::BYTES as usize);
            offsets.filter_map(|offset| code.exchange_at(offset)).collect::<Vec<_>>()
        });
        assert_eq!(exchanges, [vec![], vec![Access::BARRIER; 2]]);
    }

    #[test]
    fn an_assertion_is_not_printing() {
        assert_eq!(printing_kernels(CUBIN).unwrap(), ["prints"]);
    }

    #[test]
    fn a_cut_image_is_no_cubin() {
        assert!(
            (0..CUBIN.len() / 2).step_by(97).all(|length| Cubin::read(&CUBIN[..length]).is_none())
        );
    }
}
