//! Where in an inspected kernel its warps wait: by source line, and by instruction.

use std::io::{self, Write};

use anstyle::Style;
use warplight_analysis::inspect::{InspectedConfig, Metrics, SAMPLE_SHARE};

use super::problems::paragraph;
use super::{BOLD, DIM};
use crate::escape::escape_control;

/// A line is named for each of these, if it has this percentage of the warps' time.
const LABELS: [&str; 3] = ["sample", "", ""];
const MIN_PERCENT: f64 = 10.0;
/// In a listing, an instruction with a smaller percentage shows none.
const MIN_LISTED_PERCENT: f64 = 0.05;
/// A stall with this fraction of a line's samples needs no percentage of its own.
const MOSTLY: f64 = 0.75;
const SASS_WIDTH: usize = 56;

fn share(metrics: &Metrics) -> Option<f64> {
    Some(metrics.get(SAMPLE_SHARE)?.value)
}

/// What a line mainly waits for, with that stall's own percentage unless it is most of the line's `share`.
fn main_stall(config: &InspectedConfig, line: &Metrics, share: f64) -> Option<String> {
    let &(words, percent) = config.stalls(line).first()?;
    Some(if percent >= MOSTLY * share {
        words.to_owned()
    } else {
        format!("{words} {percent:.0}%")
    })
}

/// A line's share of the samples, and its main stall.
pub(super) fn samples(config: &InspectedConfig, line: &Metrics) -> Option<String> {
    let share = share(line)?;
    let stall = main_stall(config, line, share).map(|stall| format!(" (waiting for {stall})"));
    Some(format!("{share:.0}% of the warps' time{}", stall.unwrap_or_default()))
}

pub(super) fn place(file: &str, line: u32) -> String {
    format!("{}:{line}", escape_control(file.rsplit('/').next().unwrap_or_default()))
}

/// The lines where the kernel's warps spend most time.
pub(super) fn write_hot_lines(
    out: &mut impl Write,
    config: &InspectedConfig,
    width: usize,
) -> io::Result<()> {
    let lines = config.lines.iter().filter_map(|line| Some((share(&line.metrics)?, line)));
    let mut lines: Vec<_> = lines.filter(|&(share, _)| share >= MIN_PERCENT).collect();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.iter().zip(LABELS).try_for_each(|(&(share, line), source)| {
        let stall = main_stall(config, &line.metrics, share).map(|stall| format!(" ({stall})"));
        let place = place(&line.file, line.line);
        let text = format!("{share:.0}%{} at {place}  {}", stall.unwrap_or_default(), line.text);
        paragraph(out, DIM, &format!("  {source:9}"), &text, width)
    })
}

/// Every instruction, under the source line that it comes from.
pub(super) fn write_listing(
    out: &mut impl Write,
    config: &InspectedConfig,
    width: usize,
) -> io::Result<()> {
    if config.instructions.iter().all(|instruction| instruction.sass.is_none()) {
        let why = match (config.measured, config.instructions.len()) {
            (0, _) => "None of its launches was measured, so its code was not kept.",
            (_, 0) => "Its code was not kept. The code of NVIDIA's libraries never is.",
            _ => "Its code has not been disassembled.",
        };
        return paragraph(out, Style::new(), " ", why, width);
    }
    // A kernel's end is padded.
    let end = config.instructions.iter().rposition(|it| it.sass.as_deref() != Some("NOP"));
    let instructions = &config.instructions[..end.map_or(0, |last| last + 1)];
    for run in instructions.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)) {
        if let Some((file, line)) = run[0].file.as_ref().zip(run[0].line) {
            paragraph(out, BOLD, &format!("    {} ", place(file, line)), &run[0].text, width)?;
        }
        for instruction in run {
            let sass = escape_control(instruction.sass.as_deref().unwrap_or_default());
            write!(out, "      {DIM}{:04x}{DIM:#}  ", instruction.offset)?;
            match share(&instruction.metrics).filter(|&share| share >= MIN_LISTED_PERCENT) {
                Some(share) => {
                    let stall =
                        config.stalls(&instruction.metrics).first().map_or("", |stall| stall.0);
                    let line = format!("{sass:SASS_WIDTH$} {share:5.1}%  {stall}");
                    writeln!(out, "{}", line.trim_end())?;
                }
                None => writeln!(out, "{sass}")?,
            }
        }
    }
    Ok(())
}
