//! Which launches give a kernel its time.

use warplight_analysis::diff::{Subject, compare};
use warplight_analysis::inspect::InspectedConfig;
use warplight_format::{Access, Tuning};
use warplight_testing::US;

use crate::kernel::Kernel;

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
fn a_replay_that_needs_more_time_than_other_arguments_take_is_a_shape_of_its_own() {
    let counters = [("gpu__time_duration.sum", 7500.0), ("compute_throughput", 56.0)];
    let mut kernel = Kernel::new("fill", 1056, 256, &[]).counters(&counters).timed(&[1300; 2]);
    let rows = &mut kernel.program.events.inspections;
    (rows[0].duration, rows[0].arguments) = (7500, 1);
    let shapes = kernel.summary().inspected.unwrap().kernels.remove(0).shapes;
    assert_eq!(Vec::from_iter(shapes.iter().map(|it| it.duration())), [Some(7500), Some(1300)]);
}

#[test]
fn an_autotuners_trials_do_not_count_towards_a_kernels_rank() {
    let mut kernel = Kernel::new("tuned", 512, 256, &[]).timed(&[200 * US; 2]);
    let rows = &mut kernel.program.events.inspections;
    rows.iter_mut().for_each(|row| row.tuning = Tuning::CHOSEN);
    (rows[0].tuning, rows[0].launches) = (Tuning::TRIED, 98);
    let kernel = kernel.summary().inspected.unwrap().kernels.remove(0);
    assert_eq!((kernel.calls, kernel.trial_calls), (100, 98));
    assert_eq!([kernel.time, kernel.time_without_trials], [Some(20_000 * US), Some(400 * US)]);
}
