//! Telling apart the launches of one kernel in one shape: an autotuner's variants, and problems of
//! very different sizes that a library runs on one grid.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplight_format::{Access, LaunchConfig, Method, Tuning, are_alike};
use warplight_trace::{Catalog, Event, Inspection, NameId, Observer};

use super::{Metrics, times};

/// No kernel is given fewer, though its own count may be.
pub(super) const FEWEST_REGISTERS: u32 = 16;

/// A kernel and its shape, in what a trace and an inspection describe alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ShapeKey(pub(super) NameId, pub(super) LaunchConfig);

impl ShapeKey {
    pub(super) fn new(name: NameId, shape: LaunchConfig) -> Self {
        let registers = shape.registers.max(FEWEST_REGISTERS);
        Self(name, LaunchConfig { name: 0, registers, cluster: [0; 3], local: 0, ..shape })
    }
}

pub(super) fn variant<'a>(event: &Inspection<'a>) -> &'a str {
    if event.row.tuning == Tuning::default() { "" } else { &event.strings[event.row.variant] }
}

/// The shortest time of each set of arguments, by shape and variant. A first replay finds these.
#[derive(Default)]
pub(super) struct Survey(FxHashMap<ShapeKey, BTreeMap<String, BTreeMap<u64, Times>>>);

#[derive(Default)]
struct Times {
    timed: Option<u64>,
    replayed: Option<u64>,
    /// What a measured launch's work must have taken.
    least: u64,
}

/// The time that a measured launch cannot have beaten.
fn least_time(catalog: &Catalog, event: &Inspection<'_>) -> Option<f64> {
    if event.row.method == Method::COUNTERS {
        let counters = event.counters.iter();
        let mut metrics = Metrics::default();
        metrics
            .add_counters(counters.map(|it| (&event.strings[it.name], f64::from_bits(it.value))));
        return metrics.least_replayed_ns();
    }
    let sectors = |access| {
        let sites = event.sites.iter().filter(|site| site.access == access);
        sites.map(|site| site.traffic.units as f64).sum()
    };
    let device = catalog.gpus[event.gpu].device.as_ref()?;
    times::least_ns(sectors(Access::GLOBAL_LOAD), sectors(Access::GLOBAL_STORE), device)
}

impl Observer for Survey {
    #[inline(always)]
    fn event(&mut self, catalog: &Catalog, event: &Event<'_>) {
        let Event::Inspection(event @ Inspection { row, .. }) = event else { return };
        let variants = self.0.entry(ShapeKey::new(event.name, event.config)).or_default();
        let times = variants.entry(variant(event).to_owned()).or_default();
        let Times { timed, replayed, least } = times.entry(row.arguments).or_default();
        *least = (*least).max(least_time(catalog, event).unwrap_or_default() as u64);
        if row.duration > 0 && row.migrated == 0 {
            let time = if row.method == Method::COUNTERS { replayed } else { timed };
            *time = Some(time.unwrap_or(u64::MAX).min(times::without_events(row)));
        }
    }
}

/// Launches that are reported together.
struct Group {
    variant: String,
    arguments: Vec<u64>,
    /// The shortest of theirs.
    time: Option<u64>,
}

pub(super) struct Groups(FxHashMap<ShapeKey, Vec<Group>>);

impl From<Survey> for Groups {
    fn from(Survey(shapes): Survey) -> Self {
        let of_shape = |variants: BTreeMap<String, _>| {
            variants.into_iter().flat_map(|(variant, times)| by_time(&variant, &times)).collect()
        };
        Self(shapes.into_iter().map(|(key, variants)| (key, of_shape(variants))).collect())
    }
}

fn by_time(variant: &str, times: &BTreeMap<u64, Times>) -> Vec<Group> {
    let new = |time| Group { variant: variant.to_owned(), arguments: Vec::new(), time };
    let mut sorted: Vec<_> =
        times.iter().map(|(&arguments, it)| (it.timed.or(it.replayed), arguments)).collect();
    sorted.sort_unstable();
    let (mut groups, mut untimed) = (Vec::<Group>::new(), new(None));
    for (time, arguments) in sorted {
        let Some(time) = time else {
            untimed.arguments.push(arguments);
            continue;
        };
        let fits = |last| are_alike(last, time) && times[&arguments].least <= last;
        if !groups.last().and_then(|last| last.time).is_some_and(fits) {
            groups.push(new(Some(time)));
        }
        groups.last_mut().into_iter().for_each(|last| last.arguments.push(arguments));
    }
    // Arguments that came once may have been probed, and so never timed. If several others, and most of
    // them, are of one size, so are they.
    let timed = times.len() - untimed.arguments.len();
    if let Some(most) = groups.iter_mut().find(|group| 2 * group.arguments.len() > timed.max(2)) {
        let fits = |arguments: &mut u64| Some(times[arguments].least) <= most.time;
        most.arguments.extend(untimed.arguments.extract_if(.., fits));
    }
    groups.extend(Some(untimed).filter(|untimed| !untimed.arguments.is_empty()));
    groups
}

impl Groups {
    fn of(&self, key: ShapeKey) -> impl Iterator<Item = (usize, &Group)> {
        self.0.get(&key).into_iter().flatten().enumerate()
    }

    pub(super) fn of_inspection(&self, key: ShapeKey, event: &Inspection<'_>) -> usize {
        let has = |(_, group): &(_, &Group)| {
            group.variant == variant(event) && group.arguments.contains(&event.row.arguments)
        };
        self.of(key).find(has).map_or(0, |(index, _)| index)
    }

    /// A trace has no arguments, so its launch goes to the group with the nearest time.
    pub(super) fn of_traced(&self, key: ShapeKey, time: u64) -> usize {
        let ratio = |own: u64| own.max(time) as f64 / own.min(time) as f64;
        let ratios = self.of(key).filter_map(|(index, group)| Some((index, ratio(group.time?))));
        ratios.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
    }
}
