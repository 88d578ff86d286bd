//! Limits, findings and savings, on kernels whose accesses are counted from their source.

use warplight_analysis::diff::{Subject, compare};
use warplight_analysis::inspect::{InspectedConfig, Source, Unit};
use warplight_analysis::{Filter, Input, Summarise, Summary, Trace};
use warplight_format::{
    Access, Counter, Device, Inspection, LaunchConfig, Method, Request, Site, Traffic, Tuning,
};
use warplight_testing::{Program, US};

/// An inspection of one kernel on an H200.
struct Kernel {
    program: Program,
    warps: u64,
}

impl Kernel {
    fn new(name: &str, blocks: u32, threads: u32, times: &[u64]) -> Self {
        let config = LaunchConfig {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            registers: 32,
            ..LaunchConfig::default()
        };
        let mut program = Program::new();
        times.iter().for_each(|&time| _ = program.launch_with(name, config, time));
        let events = &mut program.events;
        events.devices.push(Device {
            name: "NVIDIA H200".to_owned(),
            capability: [9, 0],
            multiprocessors: 132,
            bandwidth: 4_814_000_000_000,
            ..Device::default()
        });
        events.requests.push(Request { method: Method::PROBES, ..Request::default() });
        let name = events.strings.intern(name);
        events.launch_configs.push(LaunchConfig { name, ..config });
        events.inspections.push(Inspection {
            config: events.launch_configs.len() as u32 - 1,
            launches: times.len().max(1) as u64,
            method: Method::PROBES,
            ..Inspection::default()
        });
        Self { program, warps: u64::from(blocks * threads / 32) }
    }

    /// Each warp makes `each` requests, which take so many sectors or wavefronts where `ideal` would do.
    fn access(mut self, access: Access, width: u32, each: u64, [units, ideal]: [u64; 2]) -> Self {
        let requests = self.warps * each;
        let traffic = Traffic {
            requests,
            lanes: 32 * requests,
            units: units * requests,
            ideal: ideal * requests,
            ..Traffic::default()
        };
        self.program.events.sites.push(Site { access, width, traffic, ..Site::default() });
        self
    }

    fn in_file(mut self, file: &str) -> Self {
        let file = self.program.events.strings.intern(file);
        self.program.events.sites.iter_mut().for_each(|site| (site.file, site.line) = (file, 1));
        self
    }

    fn counters(mut self, counters: &[(&str, f64)]) -> Self {
        let events = &mut self.program.events;
        events.inspections[0].method = Method::COUNTERS;
        for &(name, value) in counters {
            let name = events.strings.intern(name);
            events.counters.push(Counter { inspection: 0, name, value: value.to_bits() });
        }
        self
    }

    /// Launches after the measured one, timed between held events, which add 2.2 µs.
    fn timed(mut self, times: &[u64]) -> Self {
        let rows = &mut self.program.events.inspections;
        for time in times {
            let (method, duration) = (Method::EVENTS, time + 2200);
            rows.push(Inspection { method, duration, is_held: true, ..rows[0] });
        }
        self
    }

    fn summary(&self) -> Summary {
        let input = Input { name: String::new(), recording: self.program.recording() };
        Trace::new(vec![input]).summarise(&Filter::default())
    }

    fn inspected(&self) -> InspectedConfig {
        self.summary().inspected.unwrap().kernels.remove(0).shapes.remove(0)
    }

    fn findings(&self) -> Vec<String> {
        self.inspected().findings.into_iter().map(|finding| finding.diagnostic.id).collect()
    }
}

#[test]
fn a_thin_grid_is_found_with_about_its_real_cost() {
    let sum = |blocks: u32, time| {
        let each = (16 << 20) / u64::from(blocks * 192);
        Kernel::new("sum", blocks, 192, &[time]).access(Access::GLOBAL_LOAD, 4, each, [4, 4])
    };
    let finding = sum(240, 141 * US).inspected().findings.remove(0);
    assert_eq!(finding.diagnostic.id, "too-few-warps");
    assert!((100 * US..125 * US).contains(&finding.saving.unwrap()), "{finding:?}");
    assert!(sum(1320, 30 * US).findings().is_empty());
}

#[test]
fn a_conflict_counts_by_what_it_costs() {
    let stream = |conflicts| {
        Kernel::new("stream", 792, 256, &[62 * US])
            .access(Access::GLOBAL_LOAD, 16, 82, [16, 16])
            .access(Access::SHARED_STORE, 4, conflicts, [32, 1])
    };
    assert!(stream(1).findings().is_empty());
    assert_eq!(stream(1).inspected().limit.unwrap().unit, Unit::Dram);
    let slowed = Kernel::new("slowed", 792, 256, &[80 * US])
        .access(Access::GLOBAL_LOAD, 16, 8, [16, 16])
        .access(Access::SHARED_STORE, 4, 82, [32, 1]);
    assert_eq!(slowed.findings(), ["bank-conflicts"]);
}

#[test]
fn loads_from_shared_memory_alone_are_limited_by_l1() {
    let kernel =
        Kernel::new("table", 4224, 256, &[140 * US]).access(Access::SHARED_LOAD, 4, 1024, [1, 1]);
    let limit = kernel.inspected().limit.unwrap();
    assert_eq!((limit.unit, limit.source, limit.percent.round()), (Unit::L1, Source::Model, 95.0));
    assert_eq!(kernel.findings(), ["low-reuse"]);
}

#[test]
fn a_product_that_loads_its_tiles_by_the_word_is_told_so() {
    let product = |width: u32| {
        let each = 4096 / u64::from(width / 4);
        let mut kernel = Kernel::new("product", 1024, 256, &[1200 * US])
            .access(Access::GLOBAL_LOAD, 16, 64, [16, 16])
            .access(Access::SHARED_LOAD, width, each, [1, 1]);
        let instructions = (kernel.warps * (20_000 + each)) as f64;
        kernel = kernel.counters(&[
            ("instructions", instructions),
            ("fp32_throughput", 42.0),
            ("issue_throughput", 57.0),
        ]);
        kernel.program.events.inspections[0].method = Method::PROBES;
        kernel.findings()
    };
    assert_eq!([product(4), product(16)], [&["narrow-accesses"][..], &[]]);
}

#[test]
fn on_a_plain_copy_the_load_on_l2_is_only_drams() {
    let unit = |dram, l2| {
        let kernel = Kernel::new("copy", 65536, 256, &[123 * US]).counters(&[
            ("dram_throughput", dram),
            ("l2_throughput", l2),
            ("memory_throughput", l2),
            ("compute_throughput", 16.0),
        ]);
        kernel.inspected().limit.unwrap().unit
    };
    assert_eq!(
        [unit(86.0, 93.0), unit(52.0, 63.0), unit(2.0, 90.0)],
        [Unit::Dram, Unit::Latency, Unit::L2]
    );
}

#[test]
fn data_that_may_lie_in_l2_is_not_said_to_come_from_dram() {
    let kernel =
        Kernel::new("hot", 1024, 256, &[2300]).access(Access::GLOBAL_LOAD, 16, 2, [16, 16]);
    assert_eq!(kernel.inspected().limit, None);
}

#[test]
fn spills_that_probes_cannot_see_are_no_exact_zero() {
    let with_frame = |bytes| {
        let mut kernel = Kernel::new("spills", 2112, 256, &[900 * US]).access(
            Access::GLOBAL_LOAD,
            4,
            32,
            [4, 4],
        );
        kernel.program.events.launch_configs.iter_mut().for_each(|config| config.local = bytes);
        kernel
    };
    assert!(with_frame(160).inspected().metrics.get("local_load_requests").unwrap().is_partial);
    assert_eq!(with_frame(160).findings(), ["register-spills"]);
    assert!(with_frame(32).findings().is_empty());
}

#[test]
fn a_librarys_caller_is_spared_a_suspicion_of_spills() {
    let mut kernel = Kernel::new("sm80_xmma_gemm_f32f32", 512, 256, &[2700 * US]).access(
        Access::GLOBAL_LOAD,
        4,
        32,
        [4, 4],
    );
    kernel.program.events.launch_configs.iter_mut().for_each(|config| config.local = 120);
    assert!(kernel.findings().is_empty());
}

fn strided(times: &[u64]) -> InspectedConfig {
    let kernel = Kernel::new("strided", 8192, 256, &[]).access(Access::GLOBAL_LOAD, 4, 1, [32, 4]);
    kernel.timed(times).inspected()
}

#[test]
fn the_launch_after_a_probed_one_gives_the_time_only_if_no_other_does() {
    let [alone, followed] = [&[24 * US][..], &[24 * US, 15 * US]].map(strided);
    assert_eq!([alone.duration(), followed.duration()], [Some(24 * US), Some(15 * US)]);
    assert_eq!(
        [alone, followed].map(|it| it.metrics.get("l1_throughput").is_some()),
        [false, true]
    );
}

#[test]
fn times_from_a_shared_gpu_give_no_limit_and_hide_no_finding() {
    let kernel = strided(&[365, 55, 338, 352, 197].map(|time| time * US));
    assert_eq!((kernel.limit, kernel.findings.len()), (None, 1));
}

#[test]
fn a_probed_launch_takes_the_time_of_other_arguments_only_if_several_agree() {
    let time = |others: u64| {
        let kernel =
            Kernel::new("fill", 1056, 256, &[]).access(Access::GLOBAL_STORE, 4, 64, [4, 4]);
        let mut kernel = kernel.timed(&vec![2 * US; others as usize]);
        (1..)
            .zip(&mut kernel.program.events.inspections)
            .for_each(|(own, row)| row.arguments = own);
        kernel.inspected().duration()
    };
    assert_eq!([time(1), time(2)], [None, Some(2 * US)]);
}

#[test]
fn a_time_that_is_too_short_for_the_probed_launch_is_not_its_own() {
    let time = |each| {
        let mut kernel =
            Kernel::new("fill", 1056, 256, &[]).access(Access::GLOBAL_STORE, 4, each, [4, 4]);
        kernel.program.events.devices[0].kilohertz = 1_980_000;
        kernel.timed(&[2 * US; 2]).inspected().duration()
    };
    assert_eq!([time(93), time(1)], [None, Some(2 * US)]);
}

#[test]
fn a_small_grid_that_loops_over_memory_would_gain_from_a_whole_wave() {
    let kernel =
        Kernel::new("sum", 96, 256, &[400 * US]).access(Access::GLOBAL_LOAD, 4, 1024, [4, 4]);
    let finding = kernel.inspected().findings.remove(0);
    assert_eq!(finding.diagnostic.id, "small-grid");
    assert!(finding.saving.unwrap() > 350 * US, "{finding:?}");
}

#[test]
fn a_wait_at_a_barrier_for_the_other_warps_loads_is_no_fault() {
    let findings = |stall_global_memory| {
        let stalls = [("stall_barrier", 35.0), ("stall_global_memory", stall_global_memory)];
        Kernel::new("tiles", 4224, 256, &[45 * US]).counters(&stalls).findings()
    };
    assert_eq!([findings(48.0), findings(10.0)], [&[][..], &["barriers"]]);
}

#[test]
fn what_a_replay_has_restored_is_not_written_by_the_kernel() {
    let counters = [("dram__bytes_write.sum", 22e6), ("l2_write_sectors", 64.0)];
    let metrics = Kernel::new("sum", 4224, 256, &[45 * US]).counters(&counters).inspected().metrics;
    assert_eq!(metrics.get("dram_write_bytes").unwrap().value, 2048.0);
}

#[test]
fn advice_is_for_whoever_wrote_the_kernel() {
    let advice = |name, file| {
        let kernel =
            Kernel::new(name, 32768, 256, &[75 * US]).access(Access::GLOBAL_LOAD, 4, 1, [32, 4]);
        kernel.in_file(file).inspected().findings.remove(0).diagnostic.fix.unwrap()
    };
    assert!(advice("gather(float*)", "gather.cu").contains("neighbouring threads"));
    assert!(advice("gather", "gather.py").contains("block's last dimension"));
    assert!(advice("void at::native::gather(float*)", "Gather.cu").contains("contiguous tensors"));
}

#[test]
fn counters_name_the_busiest_unit_and_keep_the_fp32_roof_from_tensor_cores() {
    let counted = |loads: [f64; 3]| {
        let [tensor, l1, lesser_pipes] = loads;
        Kernel::new("product", 4224, 256, &[100 * US]).counters(&[
            ("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", tensor),
            ("l1tex__throughput.avg.pct_of_peak_sustained_elapsed", l1),
            ("gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", l1),
            ("sm__throughput.avg.pct_of_peak_sustained_elapsed", tensor.max(lesser_pipes)),
            ("flops_fp32", 1e8),
            ("dram_read_bytes", 1e7),
            ("dram_write_bytes", 1e7),
        ])
    };
    let cases = [[87.0, 40.0, 0.0], [0.0, 92.0, 0.0], [0.0, 30.0, 75.0], [0.0, 30.0, 20.0]];
    let units = cases.map(|loads| counted(loads).inspected().limit.unwrap().unit);
    assert_eq!(units, [Unit::Tensor, Unit::L1, Unit::Issue, Unit::Latency]);
    let has_roofline =
        |loads| counted(loads).inspected().metrics.get("arithmetic_intensity").is_some();
    assert!(!has_roofline(cases[0]) && has_roofline(cases[1]));
}

#[test]
fn launches_of_different_sizes_on_one_grid_keep_their_total() {
    let times = [19, 40, 110, 380, 1280].map(|time| time * US);
    let inspected = Kernel::new("gemm", 132, 256, &times).summary().inspected.unwrap();
    assert_eq!(inspected.kernels[0].time, Some(times.iter().sum()));
}

#[test]
fn a_kernel_with_no_time_has_not_become_faster() {
    let [timed, untimed] =
        [&[500 * US][..], &[]].map(|times| Kernel::new("once", 132, 256, times).summary());
    let changes = compare([&timed, &untimed], 0.05);
    let is_of_time = |measure: &str| measure.ends_with("time_ns");
    assert!(
        !changes.iter().any(|change| change.subject == Subject::Run && is_of_time(&change.measure)),
        "{changes:?}"
    );
}

#[test]
fn the_roofline_is_that_of_the_pipe_that_does_the_work() {
    let rate_and_share = |own: &[(&str, f64)]| {
        let common = [
            ("sm__cycles_elapsed.avg", 1e6),
            ("dram__bytes_read.sum", 1e6),
            ("dram__bytes_write.sum", 0.0),
            ("sm__issue_active.avg.pct_of_peak_sustained_elapsed", 80.0),
            ("sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained", 16e3),
            ("sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained", 8e3),
            ("smsp__sass_thread_inst_executed_op_fadd_pred_on.sum", 1e6),
            ("smsp__sass_thread_inst_executed_op_fmul_pred_on.sum", 0.0),
            ("smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", 0.0),
        ];
        let kernel = Kernel::new("k", 1320, 256, &[500 * US]).counters(&[&common, own].concat());
        let metrics = kernel.inspected().metrics;
        let rate = metrics.0.keys().find(|name| name.ends_with("_per_second"))?;
        Some((rate.clone(), metrics.get("of_roofline")?.value.round()))
    };
    let doubles = [
        ("smsp__sass_thread_inst_executed_op_dadd_pred_on.sum", 0.0),
        ("smsp__sass_thread_inst_executed_op_dmul_pred_on.sum", 0.0),
        ("smsp__sass_thread_inst_executed_op_dfma_pred_on.sum", 4e9),
    ];
    let halves = [
        ("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", 59.0),
        ("sm__ops_path_tensor_src_fp16_dst_fp16.sum", 0.0),
        ("sm__ops_path_tensor_src_fp16_bf16_tf32_dst_fp32.sum", 2e11),
    ];
    assert_eq!(rate_and_share(&doubles), Some(("flops_fp64_per_second".to_owned(), 50.0)));
    assert_eq!(rate_and_share(&halves), Some(("flops_tensor_per_second".to_owned(), 59.0)));
    // Its work is on integers.
    assert_eq!(rate_and_share(&[]), None);
}

#[test]
fn a_replay_that_needs_more_time_than_other_arguments_take_is_a_shape_of_its_own() {
    let counters = [("gpu__time_duration.sum", 7500.0), ("compute_throughput", 56.0)];
    let mut kernel = Kernel::new("fill", 1056, 256, &[]).counters(&counters).timed(&[1300; 2]);
    let rows = &mut kernel.program.events.inspections;
    (rows[0].duration, rows[0].arguments) = (7500, 1);
    let shapes = kernel.summary().inspected.unwrap().kernels.remove(0).shapes;
    assert_eq!(Vec::from_iter(shapes.iter().map(|it| it.duration())), [Some(7500), Some(1300)]);
}

#[test]
fn counted_pipes_go_to_the_units_that_the_model_gives_them() {
    let counted = |float_threads, address, summary| {
        let kernel = Kernel::new("index", 4224, 256, &[100 * US]).counters(&[
            ("fp32_throughput", 40.0),
            ("issue_throughput", 45.0),
            ("barrier_and_constant_throughput", address),
            ("compute_throughput", summary),
            ("float_thread_instructions", float_threads),
            ("active_lanes", 32.0),
            ("peak_fp32_flops_per_cycle", 256.0),
            ("cycles", 1000.0),
        ]);
        let InspectedConfig { metrics, verdict, .. } = kernel.inspected();
        let loads =
            ["fp32_throughput", "issue_throughput"].map(|it| metrics.get(it).unwrap().value);
        (loads, verdict.unwrap().split(',').next().unwrap().to_owned())
    };
    let limited_by = |words| format!("It is limited by {words}");
    assert_eq!(
        counted(0.0, 10.0, 80.0),
        ([0.0, 80.0], limited_by("integer and logical instructions"))
    );
    assert_eq!(
        counted(51_200.0, 70.0, 70.0),
        ([40.0, 70.0], limited_by("loads of arguments and constants"))
    );
}

#[test]
fn a_streaming_kernel_is_told_how_much_is_left_to_gain() {
    let verdict = |dram| {
        let counters = [("dram_throughput", dram), ("compute_throughput", 16.0)];
        Kernel::new("copy", 65536, 256, &[123 * US])
            .counters(&counters)
            .inspected()
            .verdict
            .unwrap()
    };
    assert!(verdict(54.0).contains("the highest load is on DRAM, at 54%"));
    assert!(verdict(54.0).contains("up to about 40%") && verdict(72.0).contains("up to about 20%"));
    assert!(verdict(86.0).contains("Only moving fewer bytes"));
}

#[test]
fn an_autotuners_trials_do_not_count_towards_a_kernels_rank() {
    let mut kernel = Kernel::new("tuned", 512, 256, &[]).timed(&[200 * US; 2]);
    let rows = &mut kernel.program.events.inspections;
    rows.iter_mut().for_each(|row| row.tuning = Tuning::CHOSEN);
    (rows[0].tuning, rows[0].launches) = (Tuning::TRIED, 98);
    let kernel = kernel.summary().inspected.unwrap().kernels.remove(0);
    assert_eq!((kernel.calls, kernel.trial_calls), (100, 98));
    assert_eq!([kernel.time, kernel.own_time], [Some(20_000 * US), Some(400 * US)]);
}

#[test]
fn page_faults_save_their_time_less_that_of_a_prefetch() {
    let mut kernel = Kernel::new("solve", 396, 512, &[]).timed(&[7000 * US]);
    kernel.program.events.inspections[1].migrated = 40_000_000;
    assert_eq!(kernel.inspected().findings[0].saving, Some(6000 * US));
}

#[test]
fn a_kernel_with_no_shared_memory_is_not_said_to_wait_for_it() {
    let kernel =
        Kernel::new("wmma", 1024, 512, &[600 * US]).counters(&[("stall_shared_memory", 37.0)]);
    let kernel = kernel.inspected();
    assert_eq!(kernel.stalls(&kernel.metrics), [("L1, shuffles or special functions", 37.0)]);
}

#[test]
fn what_a_replay_has_restored_is_no_load_on_dram() {
    let kernel = Kernel::new("sum", 4224, 256, &[20 * US]).counters(&[
        ("gpu__time_duration.sum", 22e3),
        ("dram__bytes_read.sum", 50e6),
        ("dram__bytes_write.sum", 30e6),
        ("l2_write_sectors", 0.0),
        ("dram_throughput", 80.0),
        ("memory_throughput", 80.0),
        ("compute_throughput", 20.0),
    ]);
    let limit = kernel.inspected().limit.unwrap();
    assert_eq!((limit.unit, limit.percent.round()), (Unit::Latency, 55.0));
}

#[test]
fn with_few_warps_a_repair_gains_less_beside_a_busy_unit() {
    let saving = |registers| {
        let kernel = Kernel::new("product", 1024, 256, &[]).timed(&[1000 * US]);
        let mut kernel = kernel.access(Access::SHARED_LOAD, 4, 4096, [4, 1]);
        kernel = kernel.counters(&[("l1_throughput", 90.0), ("issue_throughput", 45.0)]);
        let events = &mut kernel.program.events;
        events.inspections[0].method = Method::PROBES;
        events.launch_configs.iter_mut().for_each(|config| config.registers = registers);
        kernel.inspected().findings[0].saving
    };
    assert_eq!([saving(32), saving(128)], [Some(500 * US), Some(250 * US)]);
}

#[test]
fn a_kernel_that_runs_from_l2_keeps_its_findings() {
    let kernel = Kernel::new("tiles", 4224, 256, &[10 * US]).counters(&[
        ("gpu__time_duration.sum", 16e3),
        ("dram_read_bytes", 40e6),
        ("dram_throughput", 60.0),
        ("l1_throughput", 50.0),
        ("shared_load_requests", 1e3),
        ("shared_load_wavefronts", 32e3),
        ("shared_load_conflicts", 31e3),
        ("global_load_requests", 1e3),
    ]);
    assert_eq!(kernel.findings(), ["bank-conflicts"]);
}

#[test]
fn named_metrics_give_no_limit_where_a_busy_pipe_was_not_read() {
    let counters = [("compute_throughput", 95.0), ("dram_throughput", 10.0)];
    let mut kernel = Kernel::new("k", 4224, 256, &[100 * US]).counters(&counters);
    kernel.program.events.requests[0].metrics = "compute_throughput,dram_throughput".to_owned();
    assert_eq!(kernel.inspected().limit, None);
}
