//! What went wrong, the evidence, and what to do.

use std::io::{self, Write};

use anstyle::Style;
use warplight_analysis::{Problem, Severity};

use super::{ERROR, NOTE, WARNING};
use crate::escape::{fit, printable, wrap};

/// A path is worth showing whole, and a CUTLASS kernel's name is not.
const LONGEST_EVIDENCE: usize = 400;

/// Writes each problem, with a blank line after it.
pub fn problems(out: &mut impl Write, problems: &[Problem], width: usize) -> io::Result<()> {
    for problem in problems {
        let (style, label) = match problem.severity {
            Severity::Error => (ERROR, "error:"),
            Severity::Warning => (WARNING, "warning:"),
            Severity::Note => (NOTE, "note:"),
        };
        paragraph(out, style, label, &problem.message, width)?;
        for line in &problem.evidence {
            paragraph(out, Style::new(), "  -", &fit(line, LONGEST_EVIDENCE), width)?;
        }
        if let Some(fix) = &problem.fix {
            paragraph(out, NOTE, "  next:", fix, width)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn paragraph(
    out: &mut impl Write,
    style: Style,
    label: &str,
    text: &str,
    width: usize,
) -> io::Result<()> {
    let indent = label.len();
    for (number, line) in
        wrap(&printable(text), width.saturating_sub(indent + 1)).iter().enumerate()
    {
        if number == 0 {
            writeln!(out, "{style}{label}{style:#} {line}")
        } else {
            writeln!(out, "{:indent$} {line}", "")
        }?;
    }
    Ok(())
}
