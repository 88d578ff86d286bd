//! How the GPUs' time divides, and the findings.

use std::io::{self, Write};

use anstyle::Style;
use warplight_analysis::{Finding, Waiting};

use super::problems::paragraph;
use super::table::Table;
use super::{Layout, NOTE, WARNING};
use crate::escape::{fit, printable};
use crate::units::{duration, percent};
use crate::waiting::{cause, frame, tell};

/// A cause with a smaller share is shown only on request.
const SLIGHT: f64 = 0.005;

pub(super) fn split(
    out: &mut impl Write,
    waiting: &Waiting,
    gpus: usize,
    layout: Layout,
) -> io::Result<()> {
    let causes =
        waiting.causes.iter().filter(|row| row.share >= SLIGHT || layout.rows.is_some()).map(
            |row| {
                let place =
                    row.places.first().map(|(it, _)| format!(", most at {}", frame(&it.frame, 50)));
                (
                    row.share,
                    row.time,
                    format!("idle: {}{}", cause(row.cause).1, place.unwrap_or_default()),
                )
            },
        );
    let rows: Vec<_> =
        [(waiting.busy_share, waiting.busy, "busy".to_owned())].into_iter().chain(causes).collect();
    let table = Table::under(vec!["Share", "Time"], &rows, usize::MAX, |row| {
        vec![percent(Some(row.0)), duration(row.1)]
    });
    let title = if gpus == 1 { "The GPU was".to_owned() } else { format!("The {gpus} GPUs were") };
    let names = rows.iter().map(|row| fit(&printable(&row.2), table.room(layout.width)));
    table.write(out, &title, names, layout.width)
}

pub(super) fn findings(out: &mut impl Write, findings: &[Finding], width: usize) -> io::Result<()> {
    for finding in findings.iter().map(tell) {
        writeln!(out)?;
        paragraph(out, WARNING, &format!("{}:", finding.id), &finding.message, width)?;
        finding
            .evidence
            .iter()
            .try_for_each(|line| paragraph(out, Style::new(), "  -", line, width))?;
        paragraph(out, NOTE, "  next:", &finding.fix, width)?;
    }
    Ok(())
}
