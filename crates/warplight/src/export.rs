//! `warplight export`: a trace for other tools.

use std::io::{self, BufWriter};
use std::process::ExitCode;

use warplight_analysis::{Event, Trace};
use warplight_export::{Parquet, Perfetto, TABLES};

use crate::cli::{Export, Format};
use crate::draft::{Draft, unwritable};
use crate::failure::Outcome;
use crate::meter::Meter;
use crate::{recordings, symbols, terminal};

pub(crate) fn command(arguments: &Export) -> Outcome {
    let (mut filter, output) = (arguments.filters.to_filter()?, &arguments.output);
    let mut trace = Trace::new(recordings::open_all(&arguments.recordings)?);
    let paths = match arguments.format {
        Format::Perfetto => vec![output.clone()],
        Format::Parquet => TABLES.map(|name| output.join(name)).into(),
    };
    let is_folder = arguments.format == Format::Parquet;
    let drafts = paths.iter().map(|path| Draft::begin(path, is_folder, arguments.force));
    let drafts = drafts.collect::<Outcome<Vec<_>>>()?;
    let (summary, _) = symbols::summarise(&mut trace, &filter);
    filter.from = filter.from.or(summary.window);
    terminal::tell(&summary.problems);

    let mut meter = Meter::start();
    let mut each = |add: &mut dyn FnMut(&Event<'_>) -> io::Result<()>| {
        trace.events(&filter, |event| add(&event).map(|()| meter.follow(&event)))
    };
    let mut write = || {
        let files = drafts.iter().map(Draft::file).collect::<io::Result<Vec<_>>>()?;
        if is_folder {
            let mut tables = Parquet::start(files)?;
            each(&mut |event| tables.add(event)).and_then(|()| tables.finish())
        } else {
            let mut perfetto = Perfetto::start(BufWriter::new(&files[0]))?;
            each(&mut |event| perfetto.add(event)).and_then(|()| perfetto.finish())
        }
    };
    let written = write();
    drop(meter);
    written.and_then(|()| Draft::publish(drafts)).map_err(|error| unwritable(output, &error))?;
    Ok(ExitCode::SUCCESS)
}
