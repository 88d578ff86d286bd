//! Turning CUPTI on.

use warplight_cuda::Release;
use warplight_cuda::cupti::record::Kind;
use warplight_cuda::cupti::{self, Api, Cupti, Subscriber};
use warplight_cuda::driver::Driver;
use warplight_cuda::find::{self, Candidate, Machine};
use warplight_format::{ApiScope, Clock, IncidentKind, Trigger};

use crate::catalogue::{Catalogue, Function};
use crate::journal::{Journal, Note};
use crate::launch_watch::{self, LaunchWatch};
use crate::session::Session;
use crate::{buffers, choice, triton};

/// A CUPTI that is recording this process.
pub(crate) struct Tracer {
    pub(crate) cupti: Cupti,
    pub(crate) catalogue: Catalogue,
    pub(crate) watch: LaunchWatch,
    subscriber: Subscriber,
    /// The kinds that are recorded whole, and the interfaces whose functions are chosen singly.
    kinds: Vec<Kind>,
    chosen: Vec<Api>,
    /// How many copies of CUPTI the process held when tracing started.
    copies: usize,
}

impl Tracer {
    /// Starts tracing, or writes in the journal why it cannot.
    pub(crate) fn start(session: &Session) -> Option<Self> {
        let (cupti, candidate, driver) = load(session)?;
        let watched = launch_watch::watchable(candidate.release, driver);
        Self::enable(cupti, session, watched)
            .inspect_err(|error| note_failure(&session.journal, *error))
            .inspect(|_| {
                triton::share(&candidate.path);
                if let Err(error) =
                    cupti::watch_for_guests(&candidate.path, Session::yield_to_guest)
                {
                    session.journal.incident(IncidentKind::CANNOT_YIELD, 0, error);
                }
            })
            .ok()
    }

    fn enable(
        cupti: Cupti,
        session: &Session,
        watched: &'static [Api],
    ) -> Result<Self, cupti::Error> {
        // First, because if another tool is here, anything more would disturb it.
        let subscriber = cupti.subscribe(launch_watch::on_call)?;
        session.journal.adopt(Clock::closest_to(cupti.now()?));
        cupti.use_system_thread_ids()?;
        // SAFETY: the buffers are zeroed pages, and are kept until CUPTI returns them.
        unsafe { cupti.supply_buffers(buffers::request, buffers::give_back) }?;
        cupti.switch(Kind::CONCURRENT_KERNEL, true)?;

        let catalogue = Catalogue::new(&cupti);
        // An older CUPTI records all functions or none, and the recorder does the choosing.
        let (chosen, whole): (Vec<_>, Vec<_>) = Api::ALL.into_iter().partition(|&api| {
            session.settings.api == ApiScope::Main
                && catalogue
                    .ids(api, Function::matters)
                    .all(|id| cupti.switch_function(api, id, true))
        });
        let mut kinds = vec![Kind::MEMCPY, Kind::MEMSET, Kind::MEMORY2];
        kinds.extend(whole.into_iter().map(Api::kind));
        for &kind in kinds.iter().chain(&[Kind::DEVICE]) {
            let _ = cupti
                .switch(kind, true)
                .inspect_err(|error| note_failure(&session.journal, *error));
        }
        kinds.push(Kind::CONCURRENT_KERNEL);
        if session.settings.schedule.trigger == Some(Trigger::Cuda) {
            for &api in watched {
                catalogue
                    .ids(api, |function| function.opens_window().is_some())
                    .try_for_each(|id| cupti.watch(subscriber, api, id, true))?;
            }
        }
        let watch = LaunchWatch::start(&cupti, &catalogue, subscriber, watched);
        Ok(Self {
            cupti,
            catalogue,
            watch,
            subscriber,
            kinds,
            chosen,
            copies: find::loaded().len(),
        })
    }

    /// Resumes or pauses tracing. Whatever would fail here has failed at the start, and is noted.
    pub(crate) fn switch(&self, on: bool) {
        // In CUPTI 12.8 and 13.0, a function that is switched on this late records nothing unless its whole
        // kind is on. So the kind is switched on, and the functions that do not matter off.
        for &api in &self.chosen {
            let _ = self.cupti.switch(api.kind(), on);
            self.catalogue
                .ids(api, Function::matters)
                .for_each(|id| _ = self.cupti.switch_function(api, id, on));
            let others = self.catalogue.ids(api, |function| !function.matters()).filter(|_| on);
            others.for_each(|id| _ = self.cupti.switch_function(api, id, false));
        }
        self.kinds.iter().for_each(|&kind| _ = self.cupti.switch(kind, on));
    }

    /// Gives CUPTI up, once tracing is off and the buffers are back.
    pub(crate) fn vacate(&self, journal: &Journal) {
        let _ = self.cupti.switch(Kind::DEVICE, false);
        let _ =
            self.cupti.vacate(self.subscriber).inspect_err(|error| note_failure(journal, *error));
    }

    pub(crate) fn note_drops(&self, journal: &Journal) {
        if let count @ 1.. = self.cupti.take_dropped() {
            journal.incident(IncidentKind::DROPPED, count, "CUPTI ran out of buffers");
        }
    }

    /// Notes any copy of CUPTI that the program has loaded since tracing started.
    pub(crate) fn note_later_copies(&self, journal: &Journal) {
        for copy in find::loaded().iter().skip(self.copies) {
            journal.incident(IncidentKind::SECOND_CUPTI, 0, copy.path.display());
        }
    }
}

/// Opens the process's CUPTI and notes which it is. Also gives the driver's release.
pub(crate) fn load(session: &Session) -> Option<(Cupti, Candidate, Option<Release>)> {
    let driver = Driver::open().ok().and_then(|driver| driver.version());
    let release = driver.map(Release::from_driver);
    let (cupti, candidate) = choice::load(session, &Machine::new(release))?;
    session.journal.note(Note::Tracer(warplight_format::Tracer {
        cupti: candidate.path.to_string_lossy().into_owned(),
        cupti_api: cupti.api_version(),
        driver: driver.unwrap_or_default(),
    }));
    Some((cupti, candidate, release))
}

pub(crate) fn note_failure(journal: &Journal, error: cupti::Error) {
    journal.incident(IncidentKind::CUPTI_FAILED, error.code.into(), error.function);
}
