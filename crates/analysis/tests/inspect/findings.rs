//! Which faults are found, with their advice and savings.

use warplight_analysis::inspect::Unit;
use warplight_format::{Access, Method};
use warplight_testing::US;

use crate::kernel::Kernel;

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
fn page_faults_save_their_time_less_that_of_a_prefetch() {
    let mut kernel = Kernel::new("solve", 396, 512, &[]).timed(&[7000 * US]);
    kernel.program.events.inspections[1].migrated = 40_000_000;
    assert_eq!(kernel.inspected().findings[0].saving, Some(6000 * US));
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
