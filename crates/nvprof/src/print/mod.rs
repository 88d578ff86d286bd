//! A trace in nvprof's tables.

mod cpu;
mod gather;
mod machine;
mod measured;
mod names;
mod number;
mod summary;
mod table;
mod trace;

use std::io::{self, Write};

use warplight_render::printable;

pub use cpu::{CpuMode, CpuStyle, cpu_footer, cpu_profile};
pub use gather::{Process, gather};
pub use measured::Measured;

/// The unit of times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeUnit {
    /// Each has its own.
    #[default]
    Auto,
    /// Each column has its own.
    Column,
    /// All have this power of 1000 nanoseconds, up to 3.
    Fixed(usize),
}

/// How to print.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// Whether tables are CSV.
    pub is_csv: bool,
    /// The unit of times.
    pub unit: TimeUnit,
    /// Whether kernels keep their mangled names.
    pub is_mangled: bool,
    /// How lines of a process's own start: `==PID== `, or `======== `.
    pub prefix: String,
    /// What to call contexts that the program has not named, as the pieces that their id goes between.
    pub context_name: Option<Vec<String>>,
    /// The same for streams.
    pub stream_name: Option<Vec<String>>,
}

/// The prefix of lines that are about no one process.
pub const NO_PROCESS: &str = "======== ";

impl Style {
    /// Writes a line with the prefix.
    pub fn say(&self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        writeln!(out, "{}{}", self.prefix, printable(text))
    }

    fn kernel(&self, symbol: &str) -> String {
        if self.is_mangled { symbol.to_owned() } else { names::kernel(symbol) }
    }
}

/// What to print of a process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// Whether to list each event, in place of totals.
    pub is_trace: bool,
    /// Whether totals are for each GPU.
    pub is_per_gpu: bool,
    /// The GPUs' work.
    pub gpu: bool,
    /// The API's calls.
    pub api: bool,
    /// OpenACC's regions.
    pub openacc: bool,
    /// Whether a region's time includes that of the regions inside it.
    pub is_inclusive: bool,
}

impl Process {
    /// Writes what nvprof warns of before its tables.
    pub fn warn(&self, out: &mut dyn Write, style: &Style) -> io::Result<()> {
        if self.untimed > 0 {
            style.say(
                out,
                &format!("Warning: Found {} invalid records in the result.", self.untimed),
            )?;
            style.say(out, "Warning: They have no time, as happens after a fault on the GPU or a kill, and are left out.")?;
        }
        Ok(())
    }

    /// Writes the tables of the report that it was gathered for.
    pub fn print(&self, out: &mut dyn Write, style: &Style) -> io::Result<()> {
        if self.report.is_trace {
            trace::write(out, style, self)
        } else {
            summary::write(out, style, self)
        }
    }
}
