//! The lines that set a step against the hardware's limit.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;
use warplight_analysis::{Account, Arithmetic, Decode, Loop, OperatorUse, Summary};

use super::Layout;
use super::problems::paragraph;
use crate::units::{bytes, count, duration, flop_rate, flops, percent};

/// A part with a smaller share of the step is shown only on request.
const MIN_SHARE: f64 = 0.005;
/// A term of the sum with a smaller share is lost in the rounding of the others.
const MIN_TERM: f64 = 0.001;
/// With more of the GPU's time than this in operators that have lost their shapes, that is why there is no account.
const MAX_WITHOUT_SHAPES: f64 = 0.25;

/// The account, if there is one that can stand in for the lines on idle time and on the kernels' classes.
pub(super) fn shown(main: &Loop) -> Option<&Account> {
    main.account.as_ref().filter(|account| account.is_telling())
}

pub(super) fn write_lines(out: &mut impl Write, main: &Loop, layout: Layout) -> io::Result<()> {
    let lines = lines(main, layout);
    lines
        .iter()
        .try_for_each(|(label, text)| paragraph(out, Style::new(), label, text, layout.width))
}

/// How many more lines a plain summary has for these.
pub(super) fn added_lines(summary: &Summary) -> usize {
    let Some(main) = summary.loops.first().filter(|_| summary.is_steady) else { return 0 };
    usize::from(speed(main).is_some()) + usize::from(shown(main).is_some())
}

/// Each line with its label. In a plain summary, the last two have only the larger parts that fit.
fn lines(main: &Loop, layout: Layout) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(speed(main).map(|text| ("Speed:", text)));
    let Some(account) = shown(main) else { return lines };
    let large = |parts: Vec<(u64, &str)>, min_share: f64| {
        let least = if layout.rows.is_none() { min_share * main.mean_ns as f64 } else { 0.0 };
        let large = parts.into_iter().filter(|&(time, _)| time as f64 > least);
        large.map(|(time, what)| format!("{} {what}", duration(time))).collect::<Vec<_>>()
    };
    let list = |label: &'static str, parts| {
        let mut parts = large(parts, MIN_SHARE);
        let is_too_wide =
            |parts: &[String]| label.len() + 1 + parts.join(", ").width() > layout.width;
        while layout.rows.is_none() && parts.len() > 1 && is_too_wide(&parts) {
            parts.pop();
        }
        (label, parts.join(", "))
    };
    let has_floor = !large(vec![(account.floor_ns, "")], MIN_TERM).is_empty();
    let terms = vec![
        (account.floor_ns, "hardware floor"),
        (account.above_floor_ns, if has_floor { "above it" } else { "above the hardware floor" }),
        (account.communication_ns, "communication"),
        (account.copies_ns, "copies"),
        (account.unknown_ns, "not modelled"),
        (account.idle_ns, "idle"),
    ];
    let classes = account.classes.iter().map(|row| (row.above_floor_ns, row.class.description()));
    let causes = account.idle.iter().map(|row| (row.total_ns, row.cause.description()));
    lines.extend([
        ("Step:", large(terms, MIN_TERM).join(" + ")),
        list("Above the floor:", classes.collect()),
        list("Idle:", causes.collect()),
    ]);
    lines.retain(|(_, text)| !text.is_empty());
    lines
}

pub(super) fn speed(main: &Loop) -> Option<String> {
    main.decode.map(tokens).or_else(|| utilisation(main)).or_else(|| why_unknown(main))
}

fn why_unknown(Loop { operators, .. }: &Loop) -> Option<String> {
    let lacks_shapes = |usage: &OperatorUse| {
        usage.operator.name.starts_with("aten::") && usage.operator.inputs.is_empty()
    };
    let is_carried = !operators.is_recorded();
    (is_carried && operators.share_of(lacks_shapes)? > MAX_WITHOUT_SHAPES).then(|| {
        "unknown, because the tensors' shapes may change. Use --operators all to record each step.".into()
    })
}

fn utilisation(main: &Loop) -> Option<String> {
    let Arithmetic { flops: total, is_whole, precision, peak, rate, .. } = main.arithmetic;
    let precision = precision.filter(|_| is_whole || shown(main).is_some())?.name();
    let bound = if is_whole { "" } else { "at least " };
    let (rate, total) = (flop_rate(rate), flops(total));
    Some(match peak {
        Some(peak) => format!(
            "{bound}{rate}, or {} MFU ({total} per step; the {precision} peak is {})",
            percent(main.arithmetic.utilisation()),
            flop_rate(peak),
        ),
        None => {
            format!("{bound}{rate} ({total} per step). This GPU's {precision} peak is not known.")
        }
    })
}

fn tokens(decode: Decode) -> String {
    let [rate, most] = [decode.tokens_per_second, decode.max_tokens_per_second];
    format!(
        "{} tokens/s at batch {}, or {} of the {} that memory bandwidth allows ({}/step)",
        count(rate.round() as u64),
        count(decode.batch),
        percent(Some(rate / most)),
        count(most.round() as u64),
        bytes(decode.bytes),
    )
}
