//! How often each instruction ran, from the counts at those that have probes.
//!
//! As many threads leave a block as enter it, which is not true of warps, since they split and join.
//! So the threads are found first: the flow with the fewest instructions that agrees with the
//! counts, or that disagrees least. A block's warps then follow from how full those near it were.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplight_format::Access;

use super::circulation::{Network, UNLIMITED};
use super::{Sites, is_detailed};
use crate::inspect::sass::{self, Block, Instruction, Loop, Pipe};

/// What it costs that a thread contradicts a count, where an instruction costs 1.
const CONTRADICTION: u32 = 1 << 28;
/// The same for a guess, such as that a warp was full before a predicate turned its lanes off.
const DOUBT: u32 = 1 << 22;
/// What a call is taken to cost, so that the slow path of a division is not thought the shorter.
const CALL: u32 = 64;
const MAX_SOLUTIONS: usize = 4;

/// How often an instruction ran.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Runs {
    pub(super) warps: f64,
    pub(super) threads: f64,
    /// Those of the threads for which its predicate held, where a probe under the same one tells.
    pub(super) enabled: f64,
}

pub(super) struct Flow {
    /// For each instruction.
    pub(super) runs: Vec<Runs>,
    /// The loops that may have run, and whose rounds nothing tells. Each is counted once at most.
    pub(super) open_loops: Vec<Loop>,
}

impl Runs {
    /// One full warp's.
    pub(super) const ONCE: Self = Self { warps: 1.0, threads: 32.0, enabled: 32.0 };

    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            warps: self.warps * factor,
            threads: self.threads * factor,
            enabled: self.enabled * factor,
        }
    }
}

/// What is known of the passes through a block.
#[derive(Clone, Copy, Default)]
struct Seen {
    warps: u64,
    threads: u64,
    /// Otherwise they are the least that there were.
    is_exact: bool,
}

/// What follows from a flow, but cannot be put as a rule for finding it. Each is a block and its threads.
#[derive(Clone, Default, PartialEq)]
struct Guesses {
    /// The first blocks of functions.
    calls: Vec<(usize, i128)>,
    /// The blocks that lead into loops. Flow can go round a loop that nothing has entered, and threads cannot.
    entries: BTreeMap<usize, i128>,
}

impl Guesses {
    /// Gives whether they have changed.
    fn revise(&mut self, code: &[Instruction<'_>], blocks: &[Block], passes: &[i128]) -> bool {
        let before = self.clone();
        self.calls.clear();
        // For each block that has threads and can skip others: where it skips to, and those threads.
        let mut skips = Vec::new();
        let mut is_entered = vec![false; blocks.len()];
        for (number, (block, &threads)) in blocks.iter().zip(passes).enumerate() {
            if threads == 0 {
                continue;
            }
            let is_certain = code[block.instructions.end - 1].guard.is_none();
            self.calls.extend(block.callee.filter(|_| is_certain).map(|callee| (callee, threads)));
            skips.retain(|&(to, _)| to > number);
            let is_cut_off =
                !is_entered[number] && number > 0 && blocks[number - 1].next.contains(&number);
            block.next.iter().filter(|&&to| to > number).for_each(|&to| is_entered[to] = true);
            if is_cut_off && let Some(&(_, skipping)) = skips.last() {
                self.entries.entry(number - 1).or_insert(threads.min(skipping));
            }
            skips.extend(
                block.next.iter().filter(|&&to| to > number + 1).take(1).map(|&to| (to, threads)),
            );
        }
        *self != before
    }
}

/// `sites` has the counts of so many `warps` and `threads`.
pub(super) fn flow(code: &[Instruction<'_>], sites: &Sites, warps: u64, threads: u64) -> Flow {
    let blocks = sass::blocks(code);
    let counts = counts(code, sites);
    let seen: Vec<_> = blocks.iter().map(|block| seen(block, &counts)).collect();
    let launched = Seen { warps, threads, is_exact: true };
    // Calls and the starts of loops have no probes, so each solution gives the next its guesses at them.
    let mut guesses = Guesses::default();
    let mut passes = Vec::new();
    for _ in 0..MAX_SOLUTIONS {
        passes = threads_through(&blocks, &seen, &counts, launched, &guesses);
        if !guesses.revise(code, &blocks, &passes) {
            break;
        }
    }
    let runs = with_warps(&blocks, &seen, &passes, launched);
    let mut runs: Vec<_> = (blocks.iter().zip(runs))
        .flat_map(|(block, runs)| {
            let range = block.instructions.clone();
            with_predicates(&code[range.clone()], &counts[range], runs)
        })
        .collect();

    let possible = possible(&blocks, &seen, &passes);
    let mut open_loops = Vec::new();
    for found in sass::loops(code) {
        let range = found.instructions.clone();
        if counts[range.clone()].iter().any(|count| count.is_exact || count.warps > 0) {
            continue;
        }
        let first = blocks.partition_point(|block| block.instructions.start < range.start);
        match found.rounds {
            Some(rounds) if passes[first] > 0 => {
                runs[range].iter_mut().for_each(|runs| *runs = runs.times(rounds))
            }
            _ if possible[first] && does_work(&code[range]) => open_loops.push(found),
            _ => {}
        }
    }
    Flow { runs, open_loops }
}

/// The runs of each instruction of a block.
fn with_predicates(block: &[Instruction<'_>], counts: &[Seen], runs: Runs) -> Vec<Runs> {
    let mut enabled = FxHashMap::default();
    let each = block.iter().zip(counts).map(|(instruction, count)| {
        if let Some((predicate, rare_guard)) = instruction.comparison() {
            enabled.retain(|guard: &String, _| guard.trim_start_matches('!') != predicate);
            enabled.extend(rare_guard.map(|guard| (guard, 0.0)));
        }
        let Some(guard) = instruction.guard else { return runs };
        if instruction.is_probed_access() {
            enabled.insert(guard.to_owned(), count.threads as f64);
        }
        Runs {
            enabled: enabled.get(guard).map_or(runs.threads, |&seen| runs.threads.min(seen)),
            ..runs
        }
    });
    each.collect()
}

/// Any other loop only waits, or tries an atomic again.
fn does_work(body: &[Instruction<'_>]) -> bool {
    let waits = ["SYNCS", "NANOSLEEP", "ATOMS", "ATOM", "ATOMG"];
    !body.iter().any(|each| waits.contains(&each.opcode))
        && body.iter().any(|each| each.pipe() != Pipe::Other)
}

/// For each instruction. One with a generic address has a site for each space that it reached.
fn counts(code: &[Instruction<'_>], sites: &Sites) -> Vec<Seen> {
    let mut counts = vec![Seen::default(); code.len()];
    let mut is_told = vec![true; code.len()];
    for (&(offset, access, _), traffic) in sites.iter().filter(|(key, _)| key.0 > 0) {
        let at = sass::index(offset.into());
        let Some(count) = counts.get_mut(at) else { continue };
        count.warps = count.warps.saturating_add(traffic.requests);
        // A `wgmma` takes whole warps, so the basic probes do not count its lanes.
        let whole = traffic.requests.saturating_mul(32);
        let lanes = if access == Access::TENSOR_CORE { whole } else { traffic.lanes };
        count.threads = count.threads.saturating_add(lanes);
        // In these the lanes are not those that ran the instruction.
        if matches!(access, Access::BULK_LOAD | Access::BULK_STORE)
            || matches!(code[at].opcode, "LDSM" | "STSM" | "LDGSTS")
        {
            (count.threads, is_told[at]) = (count.warps, false);
        }
    }
    let is_detailed = is_detailed(sites);
    for ((count, instruction), is_told) in counts.iter_mut().zip(code).zip(is_told) {
        let is_probed = count.warps > 0
            || instruction.is_probed_access()
            || (is_detailed && instruction.is_probed_in_detail());
        count.is_exact = is_probed && is_told && instruction.guard.is_none();
    }
    counts
}

/// The greatest count stands, since an instruction's probe may be missing and cannot count too much.
fn seen(block: &Block, counts: &[Seen]) -> Seen {
    let counts = &counts[block.instructions.clone()];
    let most = |of: fn(&Seen) -> u64| counts.iter().map(of).max().unwrap_or_default();
    let (warps, threads) = (most(|count| count.warps), most(|count| count.threads));
    let is_exact = counts.iter().any(|count| count.is_exact && count.threads == threads);
    Seen { warps, threads, is_exact }
}

fn threads_through(
    blocks: &[Block],
    seen: &[Seen],
    counts: &[Seen],
    launched: Seen,
    guesses: &Guesses,
) -> Vec<i128> {
    let (entry, end, outside) = (|block| 2 * block, |block| 2 * block + 1, 2 * blocks.len());
    let mut network = Network::new(outside + 1);
    network.assume(outside, entry(0), launched.threads.into());
    guesses
        .calls
        .iter()
        .for_each(|&(callee, threads)| network.assume(outside, entry(callee), threads));
    let mut passes = Vec::new();
    for (number, (block, seen)) in blocks.iter().zip(seen).enumerate() {
        let (entry_of_this, end) = (entry(number), end(number));
        let least = i128::from(seen.threads);
        let if_full = i128::from(seen.warps) * i128::from(launched.threads / launched.warps.max(1));
        let guess = guesses.entries.get(&number).copied().unwrap_or_default();
        let assumed = if seen.is_exact { least } else { least.max(if_full).max(guess) };
        network.assume(entry_of_this, end, assumed);
        let length = block.instructions.len() as u32 + block.callee.map_or(0, |_| CALL);
        let cost = if seen.is_exact { CONTRADICTION } else { length };
        let more = network.connect(entry_of_this, end, UNLIMITED, cost);
        let fewer = [(assumed - least, DOUBT), (least, CONTRADICTION)]
            .map(|(room, cost)| network.connect(end, entry_of_this, room, cost));
        passes.push((assumed, more, fewer));

        for &next in &block.next {
            network.connect(end, entry(next), UNLIMITED, 0);
        }
        // The count at an exit is of the threads that take it.
        let taken = i128::from(counts[block.instructions.end - 1].threads);
        if block.may_leave {
            network.assume(end, outside, taken);
            network.connect(outside, end, taken, CONTRADICTION);
            network.connect(end, outside, UNLIMITED, CONTRADICTION / 2);
        }
        if let Some(callee) = block.callee {
            network.connect(outside, entry(callee), UNLIMITED, DOUBT);
        }
    }
    network.balance();
    let total = |(assumed, more, fewer): (i128, usize, [usize; 2])| {
        assumed + network.flow(more) - fewer.iter().map(|&arc| network.flow(arc)).sum::<i128>()
    };
    passes.into_iter().map(total).collect()
}

/// Blocks with the very same threads nearly always run together. Any other is as full as the one before it.
fn with_warps(blocks: &[Block], seen: &[Seen], passes: &[i128], launched: Seen) -> Vec<Runs> {
    let exact = seen.iter().filter(|seen| seen.is_exact).chain([&launched]);
    let mut warps_of = FxHashMap::<i128, u64>::default();
    for seen in exact {
        let warps = warps_of.entry(seen.threads.into()).or_insert(seen.warps);
        *warps = seen.warps.min(*warps);
    }
    let full = launched.threads as f64 / launched.warps as f64;
    // The threads of each block's busiest forerunner, and its lanes.
    let mut inherited = vec![(0, full); blocks.len()];
    let mut all = Vec::new();
    for ((number, block), &passes) in blocks.iter().enumerate().zip(passes) {
        let (threads, least) = (passes as f64, seen[number].warps as f64);
        let alike = warps_of.get(&passes).map(|&warps| warps as f64);
        let warps = alike.unwrap_or(threads / inherited[number].1).max(least);
        for &next in block.next.iter().chain(&block.callee) {
            if passes > inherited[next].0 {
                inherited[next] = (passes, threads / warps);
            }
        }
        all.push(Runs { warps, threads, enabled: threads });
    }
    all
}

/// Which blocks a thread could have reached without passing a probe that saw none.
fn possible(blocks: &[Block], seen: &[Seen], passes: &[i128]) -> Vec<bool> {
    let mut is_possible: Vec<_> = passes.iter().map(|&passes| passes > 0).collect();
    let mut waiting = Vec::from_iter((0..blocks.len()).filter(|&block| is_possible[block]));
    while let Some(block) = waiting.pop() {
        for &next in &blocks[block].next {
            if !seen[next].is_exact && !std::mem::replace(&mut is_possible[next], true) {
                waiting.push(next);
            }
        }
    }
    is_possible
}

#[cfg(test)]
mod tests {
    use warplight_format::Traffic;

    use super::*;

    /// One warp runs `text`. Each count is an instruction's index, its requests and its lanes.
    fn run(text: &str, counts: &[[u64; 3]]) -> (Vec<[u64; 2]>, usize) {
        let site = |&[at, requests, lanes]: &[u64; 3]| {
            (
                (16 * at as u32, Access::GLOBAL_LOAD, 4),
                Traffic { requests, lanes, ..Traffic::default() },
            )
        };
        let flow = flow(&sass::parse_all(text), &counts.iter().map(site).collect(), 1, 32);
        let runs = flow.runs.iter().map(|runs| [runs.warps as u64, runs.threads as u64]);
        (runs.collect(), flow.open_loops.len())
    }

    #[test]
    fn a_load_counts_the_rest_of_its_loop() {
        let code = "NOP; LDG R0; @P0 BRA 0x30; FFMA R1; @P1 BRA 0x10; EXIT";
        let (runs, open) = run(code, &[[1, 10, 320], [5, 1, 32]]);
        assert_eq!((runs[3], runs[5], open), ([10, 320], [1, 32], 0));
    }

    #[test]
    fn a_loop_that_ran_was_entered() {
        let code = "@P0 BRA 0x40; MUFU R1; LDG R0; @P1 BRA 0x20; EXIT";
        assert_eq!(run(code, &[[2, 3, 96], [4, 1, 32]]).0[1], [1, 32]);
    }

    #[test]
    fn both_sides_of_a_divergent_branch_take_the_whole_warp() {
        let code = "@P0 BRA 0x30; STG R0; BRA 0x40; FMUL R1; EXIT";
        let (runs, _) = run(code, &[[1, 1, 8], [4, 1, 32]]);
        assert_eq!([runs[1], runs[4]], [[1, 8], [1, 32]]);
        assert_eq!(runs[3][1], 24);
    }

    #[test]
    fn a_masked_load_counts_whole_warps() {
        let (runs, _) =
            run("NOP; @P0 LDG R0; FADD R1; @P1 BRA 0x10; EXIT", &[[1, 7, 7], [4, 1, 32]]);
        assert_eq!(runs[2], [7, 224]);
    }

    #[test]
    fn the_scaling_of_extreme_values_is_not_counted_as_arithmetic() {
        let code = "FSETP.GEU.AND P0, PT, R1, -126, PT; @!P0 FMUL R1, R1, 0.5; \
            FSETP.GEU.AND P0, PT, R1, 3, PT; @!P0 FMUL R1, R1, 0.5; EXIT";
        let runs = flow(&sass::parse_all(code), &Sites::new(), 1, 32).runs;
        assert_eq!([runs[1].enabled, runs[3].enabled], [0.0, 32.0]);
    }

    #[test]
    fn a_function_runs_as_often_as_it_is_called() {
        let code =
            "MOV R4, 0x30; LDG R0; CALL.REL.NOINC 0x50; @P0 BRA 0x0; EXIT; DFMA R2; RET.REL R4 0x0";
        assert_eq!(run(code, &[[1, 3, 96], [4, 1, 32]]).0[5], [3, 96]);
    }

    #[test]
    fn a_loop_without_memory_is_counted_by_its_constants_or_left_open() {
        let until = |bound| {
            let code = format!(
                "MOV R4, RZ; VIADD R4, R4, 0x1; ISETP.NE.AND P0, PT, R4, {bound}, PT; @P0 BRA 0x10; EXIT"
            );
            let (runs, open) = run(&code, &[[4, 1, 32]]);
            (runs[1][0], open)
        };
        assert_eq!([until("0x40"), until("UR4")], [(64, 0), (1, 1)]);
    }

    #[test]
    fn a_loop_behind_a_probe_that_saw_nothing_is_not_open() {
        let code = "@P0 BRA 0x40; LDG R0; FADD R1; @P1 BRA 0x20; EXIT";
        assert_eq!(run(code, &[[4, 1, 32]]).1, 0);
    }
}
