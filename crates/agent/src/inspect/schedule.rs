//! Which launches of one kernel in one configuration are measured, and how.
//!
//! A library may run problems of very different sizes on one grid. So launches are told apart by their
//! arguments, each set of which is timed once, and each size that shows up gets measurements of its own.

use rustc_hash::FxHashMap;
use warplight_control::Inspect;
use warplight_format::{Method, are_alike};

use super::arguments::Fingerprint;

/// How many launches of a configuration are measured, unless the user says.
const DEFAULT_COUNT: u64 = 2;
/// How many more are timed, since measuring changes a kernel's time.
const TIMED_LAUNCHES: usize = 5;
/// Arguments that count steps are never the same again.
const MAX_FINGERPRINTS: usize = 32;
const MAX_SIZES: usize = 8;

/// What is done with a configuration's launches in turn.
pub(super) struct Plan {
    skip: u64,
    /// The first so many get `main`, and the next ones `rest`.
    first: u64,
    main: Method,
    rest: Vec<Method>,
}

impl Plan {
    /// `extras` are the backend's other ways to measure, each of which takes a launch. The first of
    /// them counts as the last of the measured launches.
    pub(super) fn new(settings: &Inspect, main: Method, extras: &[Method]) -> Self {
        let (first, next) = match (settings.count, extras) {
            // Left to us, the second launch is timed, so that a kernel with only two has a time too.
            // So is the third, which is the first to find the caches as the program leaves them.
            (None, []) => (DEFAULT_COUNT - 1, &[Method::EVENTS, Method::EVENTS, main][..]),
            (None, _) => (DEFAULT_COUNT - 1, extras),
            (Some(count @ 2..), [_, ..]) => (count - 1, extras),
            (Some(count), _) => (count, &[][..]),
        };
        let timed = TIMED_LAUNCHES - next.iter().filter(|&&it| it == Method::EVENTS).count();
        Self {
            skip: settings.skip,
            first,
            main,
            rest: [next, &vec![Method::EVENTS; timed]].concat(),
        }
    }

    /// An autotuner does not time a trial's first launch, and the next five only tell it how often to
    /// repeat the trial. If any other launch were slow, it could choose another configuration.
    pub(super) fn for_trials(&self) -> Self {
        Self { skip: 0, first: 1, main: self.main, rest: vec![Method::EVENTS; TIMED_LAUNCHES] }
    }

    fn method(&self, turn: u64) -> Option<Method> {
        match turn.checked_sub(self.first) {
            None => Some(self.main),
            Some(index) => self.rest.get(usize::try_from(index).ok()?).copied(),
        }
    }
}

#[derive(Default)]
pub(super) struct Schedule {
    skipped: u64,
    /// The turns that have been taken while all launches seemed to be of one size.
    turns: u64,
    /// In nanoseconds, once it is known.
    times: FxHashMap<Fingerprint, Option<u64>>,
    sizes: Vec<Size>,
}

struct Size {
    time: u64,
    turns: u64,
}

impl Schedule {
    /// What a launch with these arguments is counted under.
    pub(super) fn admit(&mut self, own: Fingerprint) -> Fingerprint {
        let has_room = self.times.len() < MAX_FINGERPRINTS || self.times.contains_key(&own);
        let own = if has_room { own } else { Fingerprint::default() };
        self.times.entry(own).or_default();
        own
    }

    /// Whether the next such launch would be passed over or measured.
    pub(super) fn is_due(&self, arguments: Fingerprint, plan: &Plan) -> bool {
        let turns = self.size(arguments).map_or(self.turns, |index| self.sizes[index].turns);
        self.time(arguments).is_none() || plan.method(turns).is_some()
    }

    /// How to measure the next such launch, if at all.
    pub(super) fn next(&mut self, arguments: Fingerprint, plan: &Plan) -> Option<Method> {
        if self.skipped < plan.skip {
            self.skipped += 1;
            return None;
        }
        let timing = self.time(arguments).is_none().then_some(Method::EVENTS);
        let turns = match self.size(arguments) {
            Some(index) => &mut self.sizes[index].turns,
            None if self.has_several_sizes() => return timing,
            None => &mut self.turns,
        };
        *turns += 1;
        plan.method(*turns - 1).or(timing)
    }

    /// Has the next launch follow the first, as the program's own launches begin after an autotuner's.
    pub(super) fn rewind(&mut self) {
        let turns = self.sizes.iter_mut().map(|size| &mut size.turns).chain([&mut self.turns]);
        turns.for_each(|turns| *turns = (*turns).min(1));
    }

    /// The first time of a set of arguments stands. One that could not be taken is 0.
    pub(super) fn add_time(&mut self, arguments: Fingerprint, time: u64) {
        let time = *self.times.entry(arguments).or_default().get_or_insert(time);
        let is_new = !self.sizes.iter().any(|size| are_alike(size.time, time));
        if is_new && time > 0 && self.sizes.len() < MAX_SIZES {
            self.sizes.push(Size { time, turns: 0 });
        }
    }

    fn time(&self, arguments: Fingerprint) -> Option<u64> {
        *self.times.get(&arguments)?
    }

    fn has_several_sizes(&self) -> bool {
        self.sizes.len() > 1
    }

    /// The index of the size that is nearest to that of such a launch, if there are several.
    fn size(&self, arguments: Fingerprint) -> Option<usize> {
        let time = self.time(arguments).filter(|_| self.has_several_sizes())?;
        let distance = |&index: &usize| {
            let other = self.sizes[index].time;
            (!are_alike(other, time), other.abs_diff(time))
        };
        (0..self.sizes.len()).min_by_key(distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter of what is done with each launch. A launch's time is also its argument.
    fn run(settings: &Inspect, extras: &[Method], times: impl Iterator<Item = u64>) -> String {
        let (plan, mut schedule) =
            (Plan::new(settings, Method::PROBES, extras), Schedule::default());
        let launch = |time| {
            let arguments = schedule.admit(Fingerprint(time));
            let is_due = schedule.is_due(arguments, &plan);
            let method = schedule.next(arguments, &plan);
            assert!(is_due || method.is_none());
            if method == Some(Method::EVENTS) {
                schedule.add_time(arguments, time);
            }
            method.map_or("-", |method| &method.name()[..1])
        };
        times.map(launch).collect()
    }

    #[test]
    fn a_few_launches_are_measured_and_a_few_more_timed() {
        let same = |skip, count, extras| {
            run(&Inspect { skip, count, ..Inspect::default() }, extras, [1; 10].into_iter())
        };
        assert_eq!(same(0, None, &[]), "peepeee---");
        assert_eq!(same(1, Some(3), &[]), "-pppeeeee-");
        let extras = &[Method::INSTRUCTIONS, Method::SAMPLES];
        let counts = [None, Some(3), Some(1)].map(|count| same(0, count, extras));
        assert_eq!(counts, ["piseeeee--", "ppiseeeee-", "peeeee----"]);
    }

    #[test]
    fn a_configuration_is_sampled_only_once_the_autotuner_has_chosen_it() {
        let extras = &[Method::INSTRUCTIONS, Method::SAMPLES];
        let plan = Plan::new(&Inspect::default(), Method::COUNTERS, extras);
        let mut schedule = Schedule::default();
        let arguments = schedule.admit(Fingerprint::default());
        schedule.add_time(arguments, 1);
        let launch = |schedule: &mut Schedule, plan: &Plan| -> String {
            let methods = (0..9).map(|_| schedule.next(arguments, plan));
            methods.map(|method| method.map_or("-", |method| &method.name()[..1])).collect()
        };
        assert_eq!(launch(&mut schedule, &plan.for_trials()), "ceeeee---");
        schedule.rewind();
        assert_eq!(launch(&mut schedule, &plan), "iseeeee--");
    }

    #[test]
    fn each_size_on_one_grid_is_measured() {
        let sizes = [20_000, 160_000, 1_280_000].into_iter().flat_map(|time| [time; 9]);
        assert_eq!(run(&Inspect::default(), &[], sizes), "peepeee--epeepeee-epeepeee-");
    }

    #[test]
    fn arguments_that_are_always_new_are_not_timed_for_ever() {
        let done = run(&Inspect::default(), &[], 100_000..100_100);
        assert_eq!(done.trim_end_matches('-').len(), MAX_FINGERPRINTS + 1);
        assert_eq!(done.matches('p').count(), 2);
    }
}
