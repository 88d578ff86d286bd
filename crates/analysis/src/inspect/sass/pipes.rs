//! Which pipe of a multiprocessor each instruction takes, and the arithmetic that it does.

use super::Instruction;
use crate::cost::Precision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::inspect) enum Pipe {
    /// Arithmetic in single and in half precision.
    Fp32,
    Fp64,
    Tensor,
    /// Integer sums, logic, shifts, comparisons and choices.
    Logic,
    IntegerProduct,
    /// Special functions and conversions.
    Special,
    /// Loads, stores and shuffles.
    Memory,
    /// Barriers, and the loads of constants.
    Address,
    Other,
}

impl Instruction<'_> {
    pub(in crate::inspect) fn pipe(&self) -> Pipe {
        match self.opcode {
            // The compiler also moves constants into registers with this one.
            "HFMA2" if self.operands.contains("-RZ, RZ") => Pipe::Other,
            "FFMA" | "FADD" | "FMUL" | "FFMA2" | "FADD2" | "FMUL2" | "HFMA2" | "HADD2"
            | "HMUL2" => Pipe::Fp32,
            "DFMA" | "DADD" | "DMUL" | "DSETP" => Pipe::Fp64,
            "IADD3" | "IADD" | "IABS" | "LOP3" | "PLOP3" | "SHF" | "LEA" | "ISETP" | "FSETP"
            | "FSET" | "SEL" | "FSEL" | "MOV" | "PRMT" | "IMNMX" | "VIMNMX" | "VIADDMNMX"
            | "FMNMX" | "SGXT" | "BMSK" | "I2FP" | "F2FP" | "P2R" | "R2P" | "CS2R" | "VOTE" => {
                Pipe::Logic
            }
            "IMAD" | "IMUL" | "IDP" | "VIADD" => Pipe::IntegerProduct,
            "MUFU" | "F2I" | "I2F" | "F2F" | "FRND" | "POPC" | "FLO" | "BREV" => Pipe::Special,
            "LDG" | "STG" | "LDS" | "STS" | "LDL" | "STL" | "LD" | "ST" | "LDSM" | "STSM"
            | "LDGSTS" | "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" | "SHFL" => Pipe::Memory,
            "BAR" | "LDC" | "S2UR" => Pipe::Address,
            opcode if opcode.ends_with("MMA") => Pipe::Tensor,
            _ => Pipe::Other,
        }
    }

    /// The operations of each lane, outside the tensor cores.
    pub(in crate::inspect) fn flops(&self) -> Option<(Precision, f64)> {
        match self.opcode {
            "FADD" | "FMUL" => Some((Precision::Fp32, 1.0)),
            "FFMA" | "FADD2" | "FMUL2" => Some((Precision::Fp32, 2.0)),
            "FFMA2" => Some((Precision::Fp32, 4.0)),
            "DADD" | "DMUL" => Some((Precision::Fp64, 1.0)),
            "DFMA" => Some((Precision::Fp64, 2.0)),
            _ => None,
        }
    }

    /// Whether it is a `wgmma`, which four warps do together.
    pub(in crate::inspect) fn is_of_warp_group(&self) -> bool {
        self.opcode.ends_with("GMMA")
    }

    /// Whether it reaches global memory in a way that probes cannot count: by a tensor copy, a texture or a surface.
    pub(in crate::inspect) fn moves_unseen(&self) -> bool {
        [
            "UTMALDG", "UTMASTG", "UTMAREDG", "TEX", "TLD", "TLD4", "TXD", "SULD", "SUST",
            "SUATOM", "SURED",
        ]
        .contains(&self.opcode)
    }

    /// Whether it sleeps, or can wait for other warps or queue up behind them.
    pub(in crate::inspect) fn may_wait(&self) -> bool {
        ["NANOSLEEP", "SYNCS", "ATOM", "ATOMG", "ATOMS", "RED", "REDG", "MEMBAR", "CALL"]
            .contains(&self.opcode)
    }

    /// Whether it may touch global memory that no argument of the kernel points into, or fetch a pointer to some.
    pub(in crate::inspect) fn may_leave_arguments(&self) -> bool {
        // The program's constants, and the addresses of its variables.
        let names_variable = ["c[0x3]", "c[0x4]"].iter().any(|bank| self.operands.contains(bank));
        names_variable
            || self.moves_unseen()
            || matches!(self.opcode, "LD" | "ST" | "LDL" | "STL")
            || (self.opcode == "LDG" && self.has("64"))
    }

    /// The operations of each warp in the tensor cores. Blackwell's own instructions have their sizes in a register.
    pub(in crate::inspect) fn tensor_flops(&self) -> Option<(Precision, f64)> {
        let precision = match self.opcode {
            "HMMA" | "HGMMA" if self.has("TF32") => Precision::Tf32,
            "HMMA" | "HGMMA" => Precision::Fp16,
            "QMMA" | "QGMMA" => Precision::Fp8,
            "IMMA" | "IGMMA" => Precision::Int8,
            "DMMA" => Precision::Fp64,
            _ => return None,
        };
        let shape = self.modifiers.split('.').find(|part| part.starts_with(char::is_numeric))?;
        // Either `64x256x16`, or `16816` with 8 in the middle.
        let sides = match shape.strip_prefix("168").or(shape.strip_prefix("88")) {
            Some(depth) => vec![if shape.starts_with('8') { "8" } else { "16" }, "8", depth],
            None => shape.split('x').collect(),
        };
        let volume: f64 = sides
            .into_iter()
            .map(|side| side.parse::<u16>().ok().map(f64::from))
            .product::<Option<_>>()?;
        let warps = if self.is_of_warp_group() { 4.0 } else { 1.0 };
        // Half of a sparse matrix is zeros, which take no time.
        let density = if self.has("SP") { 0.5 } else { 1.0 };
        Some((precision, 2.0 * volume * density / warps))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_in_memory_may_lead_anywhere() {
        for (text, expected) in [
            ("LDG.E.128 R4, desc[UR4][R2.64]", false),
            ("LDC.64 R2, c[0x0][0x210]", false),
            ("LDG.E.64 R2, desc[UR4][R2.64]", true),
            ("LDC.64 R2, c[0x4][0x8]", true),
            ("LD.E R0, desc[UR4][R2.64]", true),
        ] {
            assert_eq!(Instruction::parse(text, 0).may_leave_arguments(), expected, "{text}");
        }
    }

    #[test]
    fn a_tensor_instruction_has_its_sizes_in_its_name() {
        for (name, expected) in [
            ("HMMA.16816.F32.BF16", Some((Precision::Fp16, 4096.0))),
            ("HMMA.1688.F32.TF32", Some((Precision::Tf32, 2048.0))),
            ("HMMA.SP.16832.F16", Some((Precision::Fp16, 4096.0))),
            ("IMMA.8816.S8.S8", Some((Precision::Int8, 2048.0))),
            ("DMMA.8x8x4", Some((Precision::Fp64, 512.0))),
            ("HGMMA.64x256x16.F32", Some((Precision::Fp16, 131_072.0))),
            ("UTCHMMA", None),
        ] {
            assert_eq!(Instruction::parse(name, 0).tensor_flops(), expected, "{name}");
        }
    }
}
