//! The CPU's samples, flat or as a tree.

use std::io::{self, Write};

use warplight_analysis::{Frame, Profile};

use super::Style;
use super::table::{self, Cell, Holds, NAME, column, times};

/// How samples are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuMode {
    /// By the function that ran.
    Flat,
    /// From callers to what they called.
    TopDown,
    /// From the function that ran to its callers.
    BottomUp,
}

/// What to show of the samples.
#[derive(Clone, Copy, Debug)]
pub struct CpuStyle {
    /// Their arrangement.
    pub mode: CpuMode,
    /// How many levels of a tree, or 0 for all.
    pub depth: usize,
    /// The least percentage that a row has.
    pub threshold: f64,
    /// Whether each function's library follows it.
    pub shows_library: bool,
}

/// Writes the table of `profile`, which is one `thread`'s or all threads'.
pub fn cpu_profile(
    out: &mut dyn Write,
    style: &Style,
    cpu: CpuStyle,
    profile: &Profile,
    thread: Option<u32>,
) -> io::Result<()> {
    let of_tree = |nodes: &'_ [warplight_analysis::Node]| {
        nodes.iter().map(|it| (it.depth, it.frame.clone(), it.share, it.total)).collect()
    };
    let (title, mut rows): (_, Vec<(usize, Frame, f64, u64)>) = match cpu.mode {
        CpuMode::Flat => (
            "flat",
            profile.flat.iter().map(|it| (0, it.frame.clone(), it.share, it.own)).collect(),
        ),
        CpuMode::TopDown => ("top down", of_tree(&profile.top_down)),
        CpuMode::BottomUp => ("bottom up", of_tree(&profile.bottom_up)),
    };
    rows.retain(|&(depth, _, share, time)| {
        time > 0 && 100.0 * share >= cpu.threshold && (cpu.depth == 0 || depth < cpu.depth)
    });

    // A level has a bar for as long as another of its rows is to come.
    let (mut goes_on, mut names) = (Vec::new(), Vec::new());
    for (depth, frame, ..) in rows.iter().rev() {
        goes_on.resize(depth + 1, false);
        let indent: String =
            goes_on[..*depth].iter().map(|&goes_on| if goes_on { "| " } else { "  " }).collect();
        goes_on[*depth] = true;
        let function = if frame.function.is_empty() { "???" } else { &frame.function };
        let library =
            (cpu.shows_library && !frame.module.is_empty()).then(|| format!(" ({})", frame.module));
        names.push(format!("{indent}{function}{}", library.unwrap_or_default()));
    }
    names.reverse();

    writeln!(out)?;
    if let Some(thread) = thread {
        style.say(out, &format!("Thread {thread}"))?;
    }
    style.say(out, &format!("CPU profiling result ({title}):"))?;
    let columns = [column("Time(%)", 7, Holds::Percent), times("Time"), NAME];
    table::write(out, style, &columns, || {
        rows.iter().zip(&names).map(|(&(.., share, time), name)| {
            vec![Cell::Percent(100.0 * share), Cell::time(time), Cell::text(format!("{name:4}"))]
        })
    })
}

/// Writes the line that ends the CPU's tables.
pub fn cpu_footer(out: &mut dyn Write, style: &Style, rate: u32) -> io::Result<()> {
    writeln!(out)?;
    style.say(out, &format!("Data collected at {rate}Hz frequency"))
}
