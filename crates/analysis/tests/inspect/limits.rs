//! The load on each unit, the limit, and the verdict on it.

use warplight_analysis::inspect::{InspectedConfig, Source, Unit};
use warplight_format::Access;
use warplight_testing::US;

use crate::kernel::Kernel;

#[test]
fn loads_from_shared_memory_alone_are_limited_by_l1() {
    let kernel =
        Kernel::new("table", 4224, 256, &[140 * US]).access(Access::SHARED_LOAD, 4, 1024, [1, 1]);
    let limit = kernel.inspected().limit.unwrap();
    assert_eq!((limit.unit, limit.source, limit.percent.round()), (Unit::L1, Source::Model, 95.0));
    assert_eq!(kernel.findings(), ["low-reuse"]);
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
fn what_a_replay_has_restored_is_not_written_by_the_kernel() {
    let counters = [("dram__bytes_write.sum", 22e6), ("l2_write_sectors", 64.0)];
    let metrics = Kernel::new("sum", 4224, 256, &[45 * US]).counters(&counters).inspected().metrics;
    assert_eq!(metrics.get("dram_write_bytes").unwrap().value, 2048.0);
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
fn named_metrics_give_no_limit_where_a_busy_pipe_was_not_read() {
    let counters = [("compute_throughput", 95.0), ("dram_throughput", 10.0)];
    let mut kernel = Kernel::new("k", 4224, 256, &[100 * US]).counters(&counters);
    kernel.program.events.requests[0].metrics = "compute_throughput,dram_throughput".to_owned();
    assert_eq!(kernel.inspected().limit, None);
}
