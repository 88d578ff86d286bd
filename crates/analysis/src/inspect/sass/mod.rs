//! Reading a kernel's SASS: its instructions, its blocks and its loops.

mod blocks;
mod loops;
mod pipes;

pub(super) use blocks::{Block, blocks};
pub(super) use loops::{Loop, loops};
pub(super) use pipes::Pipe;

use warplight_trace::Code;

const BYTES: u64 = warplight_format::Instruction::BYTES as u64;
/// Where an instruction's bits tell the scheduler how to issue it.
const CONTROL_BIT: u32 = 105;
const SCOREBOARDS: u8 = 6;

/// One instruction, as in `@!P0 LDG.E.64 R2, desc[UR4][R2.64]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction<'a> {
    /// The predicate that it runs under, such as `!P0`.
    pub(super) guard: Option<&'a str>,
    /// Such as `LDG`.
    pub(super) opcode: &'a str,
    /// Such as `E.64`.
    modifiers: &'a str,
    operands: &'a str,
    control: u32,
}

/// `None` if the code has not been disassembled.
pub(super) fn instructions(code: &Code) -> Option<Vec<Instruction<'_>>> {
    let both = code.listing()?.iter().zip(&code.instructions);
    Some(both.map(|(text, &bits)| Instruction::parse(text, bits)).collect())
}

/// Whether all of a kernel's traffic with DRAM is surely in the allocations that its arguments point into.
pub(super) fn stays_within_arguments(code: &Code) -> bool {
    instructions(code).is_some_and(|all| !all.iter().any(Instruction::may_leave_arguments))
}

/// The index of the instruction at an offset.
pub(super) fn index(offset: u64) -> usize {
    (offset / BYTES) as usize
}

impl<'a> Instruction<'a> {
    pub(super) fn parse(text: &'a str, bits: u128) -> Self {
        let split = |text: &'a str, at| text.split_once(at).unwrap_or((text, ""));
        let (guard, text) = match text.strip_prefix('@').map(|rest| split(rest, ' ')) {
            Some((guard, rest)) => (Some(guard), rest),
            None => (None, text),
        };
        let (name, operands) = split(text, ' ');
        let (opcode, modifiers) = split(name, '.');
        Self { guard, opcode, modifiers, operands, control: (bits >> CONTROL_BIT) as u32 }
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers.split('.').any(|own| own == modifier)
    }

    fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.operands.split(", ").map(|operand| operand.trim_end_matches(".reuse"))
    }

    /// The index of the instruction that a branch or a call leads to.
    fn target(&self) -> Option<usize> {
        Some(index(number(self.operands.rsplit(' ').next()?)?.try_into().ok()?))
    }

    /// The 32-bit words that each lane moves, if it touches memory.
    pub(super) fn words(&self) -> f64 {
        [("64", 2.0), ("128", 4.0), ("256", 8.0)]
            .into_iter()
            .find_map(|(bits, words)| self.has(bits).then_some(words))
            .unwrap_or(1.0)
    }

    /// Whether it is an access that any probe would see. Spills are `LDL` and `STL` too, and have none.
    pub(super) fn is_probed_access(&self) -> bool {
        ["LDG", "STG", "LDS", "STS", "LDSM", "STSM", "LDGSTS", "LD", "ST"].contains(&self.opcode)
    }

    /// Whether it is another that the detailed probes would see.
    pub(super) fn is_probed_in_detail(&self) -> bool {
        matches!(self.opcode, "SHFL" | "EXIT") || (self.opcode == "BAR" && self.has("SYNC"))
    }

    /// If it is a comparison, the predicate that it sets. Exponentials, roots and divisions first test whether a
    /// value is at the edge of FP32's range, and for such a test the guard that nearly never holds is given too.
    pub(super) fn comparison(&self) -> Option<(&'a str, Option<String>)> {
        let predicate = self.operands().next().filter(|_| self.opcode.ends_with("SETP"))?;
        let bound = self.operands().nth(3).filter(|_| self.opcode == "FSETP");
        let rare_guard = match bound.and_then(|bound| bound.parse::<f32>().ok()) {
            Some(-126.0 | f32::MIN_POSITIVE) if self.has("GEU") => Some(format!("!{predicate}")),
            Some(bound) if bound == 2_f32.powi(126) && self.has("GT") => Some(predicate.to_owned()),
            _ => None,
        };
        Some((predicate, rare_guard))
    }

    /// The cycles that pass before its warp can issue another.
    pub(super) fn stall(&self) -> f64 {
        (self.control & 0xf).max(1).into()
    }

    /// The scoreboard that tells when its result has come, as a mask.
    pub(super) fn signals(&self) -> u8 {
        let scoreboard = (self.control >> 5 & 7) as u8;
        if scoreboard < SCOREBOARDS { 1 << scoreboard } else { 0 }
    }

    /// The scoreboards that it waits for.
    pub(super) fn awaits(&self) -> u8 {
        (self.control >> 11) as u8 & ((1 << SCOREBOARDS) - 1)
    }
}

/// The value of an operand that is a whole number.
fn number(operand: &str) -> Option<i64> {
    let hexadecimal = |text: &str| i64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    match operand.strip_prefix('-') {
        _ if matches!(operand, "RZ" | "URZ" | "SRZ") => Some(0),
        Some(magnitude) => hexadecimal(magnitude)?.checked_neg(),
        None => hexadecimal(operand),
    }
}

/// Instructions with semicolons between them.
#[cfg(test)]
pub(super) fn parse_all(text: &str) -> Vec<Instruction<'_>> {
    text.split(';').map(|text| Instruction::parse(text.trim(), 0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_has_its_parts() {
        let load = Instruction::parse("@!P0 LDG.E.128 R4, desc[UR4][R2.64]", 0x004e_a200 << 96);
        assert_eq!((load.guard, load.opcode, load.words()), (Some("!P0"), "LDG", 4.0));
        assert_eq!((load.stall(), load.signals(), load.awaits()), (1.0, 1 << 2, 1 << 2));
        assert_eq!(Instruction::parse("BRA.U !UP0, 0x120", 0).target(), Some(0x12));
    }
}
