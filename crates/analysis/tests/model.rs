//! The model, on recordings of `tests/gpu/programs/limits.cu` and `hard_kernels.cu` from an H200.
//! `limits.ncu.csv` has what ncu 2025.3.1 measured there.

use std::collections::BTreeMap;
use std::fs::File;

use warplight_analysis::inspect::{InspectedConfig, Source, Unit};
use warplight_analysis::{Filter, Input, Summarise, Summary, Trace};
use warplight_format::{Access, Decoder, Encoder, Events, Method, Recording, Site, Traffic};
use warplight_testing::fixture;

/// The summary of a recording, with each of its segments changed.
fn summary(name: &str, change: impl Fn(&mut Events)) -> Summary {
    let original = Recording::open(File::open(fixture(name)).unwrap()).unwrap();
    let (mut events, mut bytes) = (Events::default(), Vec::new());
    for entry in original.entries() {
        original.read(entry, &mut Decoder::default(), &mut events).unwrap();
        change(&mut events);
        bytes.extend(Encoder::default().encode(entry.header.stamp, &mut events).unwrap());
    }
    let input = Input { name: String::new(), recording: Recording::open(bytes).unwrap() };
    Trace::new(vec![input]).summarise(&Filter::default())
}

fn by_name(summary: Summary) -> BTreeMap<String, InspectedConfig> {
    let kernels = summary.inspected.unwrap().kernels.into_iter();
    let short = |name: &str| name.trim_start_matches("void ").split('(').next().unwrap().to_owned();
    kernels.map(|mut kernel| (short(&kernel.name), kernel.shapes.remove(0))).collect()
}

fn kernels(name: &str) -> BTreeMap<String, InspectedConfig> {
    by_name(summary(name, |_| {}))
}

fn findings(kernel: &InspectedConfig) -> Vec<&str> {
    kernel.findings.iter().map(|finding| finding.diagnostic.id.as_str()).collect()
}

fn figure(kernel: &InspectedConfig, name: &str) -> f64 {
    kernel.metrics.get(name).unwrap().value
}

fn blamed(kernel: &InspectedConfig) -> &str {
    &kernel.lines[kernel.findings[0].line.unwrap()].text
}

#[test]
fn each_kernel_is_limited_by_the_unit_in_its_name() {
    let kernels = kernels("limits-probes");
    assert!(kernels.values().all(|kernel| kernel.limit.is_some()));
    let named = kernels.iter().filter(|(name, _)| !name.ends_with("e>"));
    let units = named.map(|(name, kernel)| {
        let unit = kernel.limit.unwrap().unit;
        assert_eq!(unit.label().to_lowercase(), name.split('_').next().unwrap(), "{name}");
    });
    assert_eq!(units.count(), 15);
}

#[test]
fn counters_find_the_faults_that_need_addresses_or_code() {
    let kernels = kernels("limits-counters");
    for fault in ["data_read_again", "little_work", "barriers", "divergence"] {
        assert_eq!(findings(&kernels[&format!("{fault}<false>")])[0], fault.replace('_', "-"));
    }
    assert!(findings(&kernels["data_read_again<true>"]).is_empty());
}

#[test]
fn the_figures_are_near_ncus() {
    let kernels = kernels("limits-probes");
    let mut rows =
        include_str!("limits.ncu.csv").lines().map(|line| Vec::from_iter(line.split(',')));
    let names = rows.next().unwrap();
    let mut compared = 0;
    for row in rows {
        for (&name, theirs) in names.iter().zip(&row).skip(1) {
            let theirs: f64 = theirs.parse().unwrap();
            let Some(ours) = kernels[row[0]].metrics.get(name).filter(|ours| !ours.is_partial)
            else {
                continue;
            };
            let (is_comparable, slack) = match name {
                "dram_read_bytes" => (true, 0.1 * theirs),
                // ncu's figure for L1 leaves out its tags.
                "l1_throughput" => (theirs > 20.0, 11.0),
                // That for FP32 takes in the products of integers.
                "fp32_throughput" => (theirs > 60.0, 11.0),
                _ if name.ends_with("throughput") => (true, 6.0),
                _ => (true, 0.02 * theirs),
            };
            compared += u32::from(is_comparable);
            assert!(
                !is_comparable || (ours.value - theirs).abs() <= slack,
                "{} {name}: {ours:?} {theirs}",
                row[0]
            );
        }
    }
    assert!(compared > 180, "{compared}");
}

#[test]
fn a_loop_that_cannot_be_counted_gives_bounds_and_says_so() {
    let kernels = kernels("limits-probes");
    let [fixed, open] = ["fp32_fixed_loop", "fp32_open_loop"].map(|name| &kernels[name]);
    let flops = [fixed, open].map(|kernel| kernel.metrics.get("flops_fp32").unwrap());
    assert_eq!(
        (flops[0].value, flops[0].is_partial),
        (4224.0 * 256.0 * (1024.0 * 8.0 + 3.0), false)
    );
    assert!(flops[1].is_partial && flops[1].value < flops[0].value);
    assert_eq!(
        [fixed, open].map(|kernel| kernel.limit.unwrap().source),
        [Source::Model, Source::Estimate]
    );
    assert!(open.verdict.as_ref().unwrap().contains("a loop on line 46"));
}

#[test]
fn each_fault_is_named_and_saves_about_what_its_repair_gains() {
    let kernels = kernels("limits-probes");
    let faults = kernels.keys().filter_map(|name| name.strip_suffix("<false>"));
    let missed = faults.filter(|name| {
        let [faulty, mended] = ["false", "true"].map(|state| &kernels[&format!("{name}<{state}>")]);
        assert_eq!(findings(faulty), [name.replace('_', "-")]);
        let gain = figure(faulty, "duration_ns") - figure(mended, "duration_ns");
        !(0.5..2.0).contains(&(faulty.findings[0].saving.unwrap() as f64 / gain))
    });
    // Its repair takes only one of the two steps that the advice names.
    assert_eq!(Vec::from_iter(missed), ["barriers"]);
    assert!(blamed(&kernels["data_read_again<false>"]).contains("total(row[i]) - sum"));
}

#[test]
fn the_hard_kernels_get_what_is_true_of_them() {
    let kernels = kernels("hard-probes");
    let spills = &kernels["spills"];
    assert_eq!(findings(spills), ["register-spills"]);
    assert_eq!((figure(spills, "local_load_requests") / 1e6).round(), 45.0);
    assert!(blamed(&kernels["wmma_line"]).contains("load_matrix_sync"));
    assert!(kernels["wmma_line"].findings[0].diagnostic.fix.as_ref().unwrap().contains("16 bytes"));
    assert_eq!(findings(&kernels["thin_grid<240>"]), ["too-few-warps"]);
    for name in ["thin_grid<1320>", "epilogue<32>", "read_8mb_hot"] {
        assert_eq!(findings(&kernels[name]), [""; 0], "{name}");
    }
    let units = ["epilogue<32>", "shared_only"].map(|name| kernels[name].limit.unwrap().unit);
    assert_eq!(units, [Unit::Dram, Unit::L1]);
    assert!(kernels["read_8mb_hot"].metrics.get("dram_read_bytes").is_none());
}

/// A kernel with a stack gets the basic probes, whose counts are a part of these.
#[test]
fn the_basic_probes_still_give_the_instructions_and_the_spills() {
    let detailed = kernels("limits-probes");
    let basic = by_name(summary("limits-probes", |events| {
        events.sites.retain(|site| site.access < Access::BARRIER);
        for Site { traffic, .. } in &mut events.sites {
            let Traffic { requests, lanes, units, ideal, .. } = *traffic;
            *traffic = Traffic { requests, lanes, units, ideal, ..Traffic::default() };
        }
    }));
    let is_off = |name: &&String| {
        let [basic, detailed] =
            [&basic[*name], &detailed[*name]].map(|it| figure(it, "instructions"));
        (basic / detailed - 1.0).abs() > 0.1
    };
    // Most warps pass through its loop without an access.
    assert_eq!(Vec::from_iter(basic.keys().filter(is_off)), ["barriers<false>"]);
    let spills = &basic["register_spills<false>"];
    assert_eq!(findings(spills), ["register-spills"]);
    assert_eq!(spills.findings[0].saving, detailed["register_spills<false>"].findings[0].saving);
    let unit = |name: &str| basic[name].limit.map(|limit| limit.unit);
    let units = ["dram_copy", "l2_table", "tensor_tiles", "latency_chase"].map(unit);
    assert_eq!(units, [Some(Unit::Dram), None, Some(Unit::Tensor), Some(Unit::Latency)]);
}

#[test]
fn without_a_listing_only_memory_is_modelled() {
    let summary = summary("limits-probes", |events| events.listings.clear());
    assert!(summary.problems.iter().any(|problem| problem.id == "no-nvdisasm"));
    let kernels = by_name(summary);
    let unit = |name: &str| kernels[name].limit.map(|limit| limit.unit);
    assert_eq!(
        ["dram_copy", "l2_table", "fp32_fixed_loop", "latency_chase"].map(unit),
        [Some(Unit::Dram), Some(Unit::L2), None, None]
    );
    assert!(kernels["fp32_fixed_loop"].verdict.as_ref().unwrap().contains("not known"));
}

#[test]
fn counts_that_fit_no_flow_still_give_loads() {
    let scrambled = summary("hard-probes", |events| {
        for (index, site) in events.sites.iter_mut().enumerate() {
            site.offset = [site.offset, 16, u32::MAX][index % 3];
            site.traffic.lanes = [0, u64::MAX][index % 2];
        }
    });
    for kernel in by_name(scrambled).values() {
        assert!((0.0..=100.0).contains(&figure(kernel, "issue_throughput")));
    }
}

#[test]
fn times_from_a_gpu_that_another_process_has_hide_no_fault() {
    let delayed = |name| {
        by_name(summary(name, |events| {
            events.kernels.clear();
            let timed = events.inspections.iter_mut().filter(|row| row.method == Method::EVENTS);
            timed.for_each(|row| row.duration += 20_000_000);
        }))
    };
    let probed = &delayed("limits-probes")["uncoalesced_access<false>"];
    assert_eq!((probed.limit, findings(probed)), (None, vec!["uncoalesced-access"]));
    assert!(probed.verdict.as_ref().unwrap().contains("another process"));
    assert_eq!(findings(&delayed("limits-counters")["little_work<false>"])[0], "little-work");
}
