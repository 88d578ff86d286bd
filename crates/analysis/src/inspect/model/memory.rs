//! What a launch asks of each level of memory.

use warplight_format::{Access, Traffic};

use super::chip::Chip;

pub(super) const SECTOR_BYTES: f64 = 32.0;
pub(super) const SECTORS_A_LINE: u64 = 4;
/// The warps that do a `wgmma` together.
const WARP_GROUP: f64 = 4.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub(super) l1_cycles: f64,
    /// These are in sectors.
    pub(super) l2_read: f64,
    l2_written: f64,
    pub(super) dram_read: f64,
    pub(super) dram_written: f64,
    pub(super) first_read: f64,
    pub(super) first_written: f64,
    /// These are in lines.
    l2_reads: f64,
    l2_writes: f64,
}

/// The traffic that the basic probes have counted, with the fewest lines and cycles that it can have taken.
pub(super) fn at_least(traffic: &Traffic) -> Traffic {
    let lines = traffic.requests.max(traffic.units / SECTORS_A_LINE);
    Traffic { lines, l1_cycles: lines, ..*traffic }
}

impl Demand {
    /// Adds `weight` times the traffic of an instruction. The fraction `local_misses` of local memory is not in L1.
    pub(super) fn add(
        &mut self,
        access: Access,
        traffic: &Traffic,
        weight: f64,
        local_misses: f64,
    ) {
        let Traffic {
            requests, units, lines, l1_cycles, beyond_l1, beyond_l2, first_touches, ..
        } = *traffic;
        let [requests, units, lines, cycles, beyond_l1, beyond_l2, first] =
            [requests, units, lines, l1_cycles, beyond_l1, beyond_l2, first_touches]
                .map(|count| count as f64 * weight);
        self.l1_cycles += match access {
            Access::SHARED_LOAD | Access::SHARED_STORE | Access::SHARED_ATOMIC => units,
            Access::BULK_LOAD | Access::BULK_STORE => lines,
            Access::TENSOR_CORE => units / WARP_GROUP,
            Access::SHUFFLE | Access::REMOTE_SHARED => requests,
            Access::BARRIER | Access::EXIT => 0.0,
            _ => cycles,
        };
        match access {
            Access::GLOBAL_LOAD | Access::BULK_LOAD => {
                self.read(beyond_l1.min(units), lines * (beyond_l1 / units.max(1.0)).min(1.0));
                self.dram_read += beyond_l2;
                self.first_read += first;
            }
            Access::GLOBAL_STORE | Access::GLOBAL_ATOMIC | Access::BULK_STORE => {
                self.write(units, lines);
                self.dram_written += beyond_l2;
                self.first_written += first;
            }
            Access::LOCAL_LOAD => self.read(units * local_misses, lines * local_misses),
            Access::LOCAL_STORE => self.write(units, lines),
            _ => {}
        }
    }

    /// Adds so many requests for one word of each lane's stack, each of which is a line.
    pub(super) fn add_spills(&mut self, loads: f64, stores: f64, local_misses: f64) {
        let line = Traffic { units: SECTORS_A_LINE, lines: 1, l1_cycles: 1, ..Traffic::default() };
        self.add(Access::LOCAL_LOAD, &line, loads, local_misses);
        self.add(Access::LOCAL_STORE, &line, stores, local_misses);
    }

    fn read(&mut self, sectors: f64, lines: f64) {
        self.l2_read += sectors;
        self.l2_reads += lines;
    }

    /// L1 passes every store on.
    fn write(&mut self, sectors: f64, lines: f64) {
        self.l2_written += sectors;
        self.l2_writes += lines;
    }

    /// The time of L2's busiest part: what it sends, its tags, or what it is sent.
    pub(super) fn l2_seconds(&self, chip: &Chip) -> f64 {
        let rates = chip.l2_rates();
        (self.l2_read / rates.sectors_read)
            .max((self.l2_reads + self.l2_writes) / rates.lines)
            .max((self.l2_written + self.l2_writes) / rates.packets_written)
    }

    /// The cycles of L1's busier part: its banks and tags, or its port to L2. The port sends a request or a
    /// sector in a cycle, and takes at least two for a line that is written.
    pub(super) fn busiest_l1_cycles(&self) -> f64 {
        self.l1_cycles.max(self.l2_reads + self.l2_written.max(2.0 * self.l2_writes))
    }

    /// The time of the busier of the two caches.
    pub(super) fn cache_seconds(&self, chip: &Chip) -> f64 {
        chip.seconds(self.busiest_l1_cycles()).max(self.l2_seconds(chip))
    }

    pub(super) fn distinct_bytes(&self) -> f64 {
        SECTOR_BYTES * (self.first_read + self.first_written)
    }

    /// What DRAM moves if L2 starts empty, and has room for all of the data.
    pub(super) fn compulsory_bytes(&self) -> f64 {
        SECTOR_BYTES * (self.first_read + self.dram_written)
    }

    pub(super) fn dram_bytes(&self) -> f64 {
        SECTOR_BYTES * (self.dram_read + self.dram_written)
    }
}
