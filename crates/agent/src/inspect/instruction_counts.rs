//! From CUPTI's counts for each instruction to the sites that probes would have found.
//!
//! The launching thread runs this.

use std::ffi::CStr;

use warplight_format::{Access, Traffic};

/// What one of CUPTI's metrics counts.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// How often a warp made this access.
    Requests(Access),
    /// How often it moved so many bytes a lane.
    Width(u32),
    /// How often a warp executed it, even with no lane.
    Executions,
    Lanes,
    Sectors,
    IdealSectors,
    LocalSectors,
    Wavefronts,
    IdealWavefronts,
}
use Meaning::*;

#[rustfmt::skip]
const METRICS: [(&CStr, Meaning); 24] = [
    (c"smsp__sass_inst_executed_op_global_ld", Requests(Access::GLOBAL_LOAD)),
    (c"smsp__sass_inst_executed_op_ldgsts", Requests(Access::GLOBAL_LOAD)),
    (c"smsp__sass_inst_executed_op_global_st", Requests(Access::GLOBAL_STORE)),
    (c"smsp__sass_inst_executed_op_global_atom", Requests(Access::GLOBAL_ATOMIC)),
    (c"smsp__sass_inst_executed_op_global_red", Requests(Access::GLOBAL_ATOMIC)),
    (c"smsp__sass_inst_executed_op_shared_ld", Requests(Access::SHARED_LOAD)),
    (c"smsp__sass_inst_executed_op_ldsm", Requests(Access::SHARED_LOAD)),
    (c"smsp__sass_inst_executed_op_shared_st", Requests(Access::SHARED_STORE)),
    (c"smsp__sass_inst_executed_op_shared_stsm", Requests(Access::SHARED_STORE)),
    (c"smsp__sass_inst_executed_op_shared_atom", Requests(Access::SHARED_ATOMIC)),
    (c"smsp__sass_inst_executed_op_local_ld", Requests(Access::LOCAL_LOAD)),
    (c"smsp__sass_inst_executed_op_local_st", Requests(Access::LOCAL_STORE)),
    (c"smsp__sass_inst_executed_op_memory_8b", Width(1)),
    (c"smsp__sass_inst_executed_op_memory_16b", Width(2)),
    (c"smsp__sass_inst_executed_op_memory_32b", Width(4)),
    (c"smsp__sass_inst_executed_op_memory_64b", Width(8)),
    (c"smsp__sass_inst_executed_op_memory_128b", Width(16)),
    (c"smsp__sass_inst_executed", Executions),
    (c"smsp__sass_thread_inst_executed_pred_on", Lanes),
    (c"smsp__sass_sectors_mem_global", Sectors),
    (c"smsp__sass_sectors_mem_global_ideal", IdealSectors),
    (c"smsp__sass_sectors_mem_local", LocalSectors),
    (c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", Wavefronts),
    (c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", IdealWavefronts),
];

pub(super) fn metric_names() -> [&'static CStr; METRICS.len()] {
    METRICS.map(|(name, _)| name)
}

/// One instruction's, in the order of [`metric_names`].
#[derive(Default)]
pub(super) struct InstructionCounts(pub(super) [u64; METRICS.len()]);

impl InstructionCounts {
    fn nonzero(&self) -> impl Iterator<Item = (Meaning, u64)> {
        METRICS.into_iter().map(|(_, meaning)| meaning).zip(self.0).filter(|&(_, count)| count > 0)
    }

    fn get(&self, wanted: Meaning) -> Option<u64> {
        self.nonzero().find_map(|(meaning, count)| (meaning == wanted).then_some(count))
    }

    /// The traffic of an instruction that touches no memory, such as a barrier.
    pub(super) fn executions(&self) -> Option<Traffic> {
        let (requests, lanes) = (self.get(Executions)?, self.get(Lanes)?);
        Some(Traffic { requests, lanes, ..Traffic::default() })
    }

    /// Each access with its width. A generic instruction can reach several kinds of memory.
    pub(super) fn accesses(&self) -> impl Iterator<Item = (Access, u32, Traffic)> {
        let width = self.nonzero().find_map(|(meaning, _)| match meaning {
            Width(bytes) => Some(bytes),
            _ => None,
        });
        let all_requests: u64 =
            self.nonzero().filter(|count| matches!(count.0, Requests(_))).map(|it| it.1).sum();
        self.nonzero().filter_map(move |(meaning, requests)| {
            let Requests(access) = meaning else { return None };
            let [units, ideal] = match access.name().split('_').next() {
                Some("global") => [Sectors, IdealSectors],
                Some("shared") => [Wavefronts, IdealWavefronts],
                _ => [LocalSectors; 2],
            };
            let (units, ideal) = (self.get(units)?, self.get(ideal)?);
            let share = requests as f64 / all_requests as f64;
            let lanes = (self.get(Lanes)? as f64 * share).ceil() as u64;
            // A warp with no lane makes no request, and any other takes at least one unit.
            let requests = requests.min(lanes).min(ideal);
            let traffic =
                Traffic { requests, lanes, units, ideal: ideal.min(units), ..Traffic::default() };
            Some((access, width.unwrap_or(4), traffic))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accesses(counts: &[(Meaning, u64)]) -> Vec<(Access, u32, [u64; 4])> {
        let mut all = InstructionCounts::default();
        for &(wanted, count) in counts {
            all.0[METRICS.iter().position(|&(_, meaning)| meaning == wanted).unwrap()] = count;
        }
        let flat = |(access, width, it): (_, _, Traffic)| {
            (access, width, [it.requests, it.lanes, it.units, it.ideal])
        };
        all.accesses().map(flat).collect()
    }

    #[test]
    fn an_asynchronous_copy_is_a_global_load_and_no_shared_store() {
        let load = Requests(Access::GLOBAL_LOAD);
        let copy = [(load, 10), (Executions, 10), (Lanes, 320), (Width(16), 10), (Wavefronts, 40)];
        let counts = [&copy[..], &[(Sectors, 320), (IdealSectors, 160)]].concat();
        assert_eq!(accesses(&counts), [(Access::GLOBAL_LOAD, 16, [10, 320, 320, 160])]);
    }

    #[test]
    fn the_lanes_of_a_predicated_load_are_those_of_the_warps_that_made_it() {
        let load = [(Requests(Access::SHARED_LOAD), 12), (Executions, 64), (Lanes, 255)];
        let counts = [&load[..], &[(Wavefronts, 12), (IdealWavefronts, 12)]].concat();
        assert_eq!(accesses(&counts), [(Access::SHARED_LOAD, 4, [12, 255, 12, 12])]);
    }

    #[test]
    fn warps_with_no_active_lane_make_no_request() {
        let store = [(Requests(Access::SHARED_STORE), 80), (Executions, 80)];
        assert_eq!(accesses(&store), []);
        let counts =
            [&store[..], &[(Lanes, 320), (Wavefronts, 20), (IdealWavefronts, 10)]].concat();
        assert_eq!(accesses(&counts), [(Access::SHARED_STORE, 4, [10, 320, 20, 10])]);
    }
}
