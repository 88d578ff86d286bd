//! Giving the counters' loads on a multiprocessor's pipes to the units, as the model does.
//!
//! The FMA pipe also multiplies integers, which is no FP32 arithmetic. Those products and the smaller pipes
//! count as a part of instruction issue.

use super::sass::Pipe;
use super::{Metrics, Source, Unit};

const LESSER_PIPES: [(Pipe, &str); 3] = [
    (Pipe::Logic, "integer_throughput"),
    (Pipe::Special, "special_function_throughput"),
    (Pipe::Address, "barrier_and_constant_throughput"),
];

impl Metrics {
    /// Gives the pipe that sets the load on issue, where the schedulers do not. It is [`Pipe::Other`] if only
    /// NVIDIA's summary of all the pipes shows that there is one.
    pub(super) fn assign_counted_pipes(&mut self) -> Option<Pipe> {
        let products = self.take_out_integer_products().unwrap_or_default();
        let known =
            LESSER_PIPES.into_iter().filter_map(|(pipe, name)| Some((pipe, self.value(name)?)));
        let known = known.max_by(|a, b| a.1.total_cmp(&b.1));
        let known_load = known.map_or(0.0, |(_, percent)| percent);
        let unexplained = self.unexplained_load("compute_throughput", known_load).map(|all| {
            // Half of the FMA pipe can multiply integers, and is then twice as busy as the whole.
            (if 4.0 * products >= all { Pipe::IntegerProduct } else { Pipe::Other }, all)
        });
        let (pipe, percent) = unexplained.or(known)?;
        let Some(issue) = self.0.get_mut(Unit::Issue.metric()) else {
            // With no counter of the schedulers, the summary may be their own load.
            self.add(Unit::Issue.metric(), percent, Source::Counter);
            return None;
        };
        (percent > issue.value).then(|| {
            issue.value = percent;
            pipe
        })
    }

    /// Gives the percentage that they were of the FMA pipe's peak.
    fn take_out_integer_products(&mut self) -> Option<f64> {
        let warps = self.value("float_thread_instructions")? / self.value("active_lanes")?;
        let most = self.value("peak_fp32_flops_per_cycle")? / 2.0 / 32.0 * self.value("cycles")?;
        // A load that was scaled to the kernel's true time is of fewer cycles.
        let faster = self.value("cold_duration_ns").zip(self.value("duration_ns"));
        let own = 100.0 * warps / most * faster.map_or(1.0, |(replayed, time)| replayed / time);
        let load = &mut self.0.get_mut(Unit::Fp32.metric())?.value;
        let products = (*load - own).max(0.0);
        *load -= products;
        Some(products)
    }
}
