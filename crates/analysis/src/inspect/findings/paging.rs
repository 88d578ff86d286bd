//! Page faults of managed memory, which a launch that is timed shows and a replay hides.

use super::Finding;
use crate::diagnostic::{Problem, Severity};
use crate::inspect::InspectedConfig;

/// Page faults take at most about this many nanoseconds for a byte.
const SLOWEST_FAULTS: f64 = 0.25;

/// The bytes in a nanosecond that a prefetch moves, over the generation of PCIe that a chip has.
fn prefetch_rate(capability: [u32; 2]) -> f64 {
    match capability[0] {
        ..8 => 12.0,
        8 => 24.0,
        9.. => 40.0,
    }
}

/// Its saving is that of a launch that faults, which need not be a typical one.
pub(super) fn page_faults(kernel: &InspectedConfig) -> Option<Finding> {
    let value = |name| kernel.metrics.value(name);
    let (time, bytes) = (value("faulting_duration_ns")?, value("migrated_bytes")?);
    let in_faults = match value("duration_ns").filter(|&calm| calm < time / 2.0) {
        Some(calm) => time - calm,
        // With no other launch to compare, a time far beyond that of the faults is the kernel's own.
        None => time.min(SLOWEST_FAULTS * bytes),
    };
    let prefetch = bytes / prefetch_rate(kernel.capability);
    let message = format!(
        "A launch took {:.2} ms, in which page faults brought {:.1} MiB of managed memory from the host. \
         A prefetch would move that in about {:.2} ms.",
        time / 1e6,
        bytes / f64::from(1 << 20),
        prefetch / 1e6
    );
    let fix = "Call `cudaMemPrefetchAsync` before the launch, or fill the memory on the GPU.";
    (in_faults - prefetch >= super::MIN_GAIN * time).then(|| Finding {
        diagnostic: Problem::new("page-faults", Severity::Warning, message).fix(fix),
        line: None,
        saving: Some((in_faults - prefetch) as u64),
    })
}
