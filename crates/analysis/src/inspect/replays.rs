//! From the counters of a replay to those of the launch in the program, which finds other data in the caches.

use super::times::MAX_BOOST;
use super::{Metrics, Source};

/// What the counters' time has beside the kernel.
const COUNTERS_ADD_NS: f64 = 1_500.0;
/// A replay that takes this many times as long has missed the caches.
const COLD: f64 = 1.25;
const LARGEST_L2: f64 = (128 << 20) as f64;
/// A load on DRAM with less than this fraction of the kernel's own traffic is corrected.
const MOSTLY_OWN: f64 = 0.9;

impl Metrics {
    /// What a replay has restored is still leaving L2 while the kernel runs, and is none of its load on DRAM.
    pub(super) fn correct_for_restored_data(&mut self) -> Option<()> {
        let [read, written] = ["dram_read_bytes", "dram_write_bytes"].map(|name| self.value(name));
        let counted =
            self.value("dram__bytes_write.sum").or(self.value("dram__bytes_op_write.sum"))?;
        let own_share = (read? + written?) / (read? + counted);
        (own_share < MOSTLY_OWN).then_some(())?;
        // That data has also made the replay longer.
        let (replayed, time) = (self.value("gpu__time_duration.sum")?, self.value("duration_ns")?);
        let faster =
            if self.is_replay_cold() == Some(true) { 1.0 } else { (replayed / time).max(1.0) };
        let load = self.0.get_mut("dram_throughput")?;
        let before = load.value;
        load.value = before.min(before * own_share * faster);
        let parts = ["dram_throughput", "l2_throughput", "l1_throughput"].map(|it| self.value(it));
        let after = parts.into_iter().flatten().fold(0.0, f64::max).min(before);
        // NVIDIA's summary is the highest of its parts.
        let summary = self.0.get_mut("memory_throughput").filter(|it| it.value <= before + 1.0)?;
        summary.value = after;
        Some(())
    }

    fn is_replay_cold(&self) -> Option<bool> {
        let (time, replayed) = (self.value("duration_ns")?, self.value("gpu__time_duration.sum")?);
        Some(
            replayed - COUNTERS_ADD_NS > COLD * time
                && self.value("dram_read_bytes")? <= LARGEST_L2,
        )
    }

    /// Each replay starts with cold caches. If that has slowed the kernel, it finds its data in L2 in the
    /// program. The replay's DRAM traffic is then none of its own, and the other units are busier.
    pub(super) fn correct_for_cold_replays(&mut self) -> Option<()> {
        let (time, replayed) = (self.value("duration_ns")?, self.value("gpu__time_duration.sum")?);
        self.is_replay_cold()?.then_some(())?;
        // No unit works beyond its peak, so such a time is of a launch with less work.
        if self.least_replayed_ns().is_some_and(|least| least > time) {
            return self.fall_back_on_replay();
        }
        let cold = self.get("dram_throughput");
        for name in ["dram_read_bytes", "dram_write_bytes", "dram_throughput", "l2_hit_rate"] {
            self.0.remove(name);
        }
        self.0.remove("memory_throughput");
        let is_load = |name: &str| name.ends_with("_throughput") && !name.contains("__");
        for (_, load) in self.0.iter_mut().filter(|(name, _)| is_load(name)) {
            (load.value, load.source) =
                ((load.value * replayed / time).min(100.0), Source::Estimate);
        }
        let most = cold.map(|cold| (cold.value * replayed / time).min(100.0));
        most.inspect(|&most| self.add("dram_throughput_if_cold", most, Source::Estimate));
        self.add("cold_duration_ns", replayed, Source::Counter);
        Some(())
    }

    /// The time that the multiprocessors needed for a replayed launch, wherever its data was.
    pub(super) fn least_replayed_ns(&self) -> Option<f64> {
        let loads = self.value("compute_throughput").into_iter().chain(self.value("l1_throughput"));
        let replayed = self.value("gpu__time_duration.sum")? - COUNTERS_ADD_NS;
        Some(loads.reduce(f64::max)? / 100.0 * replayed / MAX_BOOST)
    }
}
