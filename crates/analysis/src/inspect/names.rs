//! The names of metrics: ours, NVIDIA's and nvprof's.
//!
//! A formula is NVIDIA's names with `+` between them, each with an optional factor, as in `2*name`.
//! nvprof's follow the table in Nsight Compute's manual, where that has one in nvprof's unit.

/// Ours that the counters give, which are read unless the user names others. Where there are several
/// formulas for one, they are for different chips, or for recordings that lack a counter.
#[rustfmt::skip]
pub const OURS: &[(&str, &str)] = &[
    ("compute_throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("memory_throughput", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"),
    ("dram_throughput", "dram__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("l2_throughput", "lts__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("l1_throughput", "l1tex__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("fp32_throughput", "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ("fp64_throughput", "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ("issue_throughput", "sm__issue_active.avg.pct_of_peak_sustained_elapsed"),
    ("tensor_throughput", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ("integer_throughput", "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ("special_function_throughput", "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed"),
    ("barrier_and_constant_throughput", "sm__inst_executed_pipe_adu.avg.pct_of_peak_sustained_elapsed"),
    ("dram_read_bytes", "dram__bytes_read.sum"),
    ("dram_read_bytes", "dram__bytes_op_read.sum"),
    ("dram_write_bytes", "dram__bytes_write.sum"),
    ("dram_write_bytes", "dram__bytes_op_write.sum"),
    ("l2_write_sectors", L2_WRITES),
    ("l1_hit_rate", "l1tex__t_sector_hit_rate.pct"),
    ("l2_hit_rate", "lts__t_sector_hit_rate.pct"),
    ("achieved_occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"),
    ("active_lanes", "smsp__thread_inst_executed_per_inst_executed.ratio"),
    ("global_load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"),
    ("global_store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"),
    ("global_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
    ("global_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"),
    ("global_load_efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"),
    ("global_load_distinct_bytes", "smsp__sass_data_bytes_mem_global_op_ld.sum+smsp__sass_data_bytes_mem_global_op_ldgsts.sum"),
    ("global_store_efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"),
    ("local_load_requests", "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum"),
    ("local_store_requests", "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum"),
    ("shared_load_requests", "smsp__inst_executed_op_shared_ld_pred_on_any.sum+smsp__inst_executed_op_ldsm_pred_on_any.sum"),
    ("shared_store_requests", "smsp__inst_executed_op_shared_st_pred_on_any.sum+smsp__inst_executed_op_shared_stsm_pred_on_any.sum"),
    ("shared_store_requests", "smsp__inst_executed_op_shared_st_pred_on_any.sum"),
    ("shared_load_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"),
    ("shared_store_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"),
    ("shared_load_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"),
    ("shared_store_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"),
    ("stall_global_memory", "smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct"),
    ("stall_shared_memory", "smsp__warp_issue_stalled_short_scoreboard_per_warp_active.pct+smsp__warp_issue_stalled_mio_throttle_per_warp_active.pct"),
    ("stall_memory_queue", "smsp__warp_issue_stalled_lg_throttle_per_warp_active.pct"),
    ("stall_stores", "smsp__warp_issue_stalled_drain_per_warp_active.pct+smsp__warp_issue_stalled_membar_per_warp_active.pct"),
    ("stall_barrier", "smsp__warp_issue_stalled_barrier_per_warp_active.pct"),
    ("stall_arithmetic", "smsp__warp_issue_stalled_math_pipe_throttle_per_warp_active.pct+smsp__warp_issue_stalled_wait_per_warp_active.pct+smsp__warp_issue_stalled_dispatch_stall_per_warp_active.pct"),
    ("stall_arithmetic", "smsp__warp_issue_stalled_math_pipe_throttle_per_warp_active.pct+smsp__warp_issue_stalled_wait_per_warp_active.pct"),
    ("stall_tensor_cores", "smsp__warp_issue_stalled_gmma_per_warp_active.pct"),
    ("stall_instructions", "smsp__warp_issue_stalled_no_instruction_per_warp_active.pct+smsp__warp_issue_stalled_branch_resolving_per_warp_active.pct"),
    ("stall_other_warps", "smsp__warp_issue_stalled_not_selected_per_warp_active.pct"),
    ("flops_fp32", FLOPS_FP32),
    ("flops_fp64", FLOPS_FP64),
    ("flops_tensor", "sm__ops_path_tensor_src_fp16.sum+sm__ops_path_tensor_src_bf16_dst_fp32.sum+sm__ops_path_tensor_src_tf32_dst_fp32.sum+sm__ops_path_tensor_src_fp8.sum"),
    ("flops_tensor", "sm__ops_path_tensor_src_fp16_dst_fp16.sum+sm__ops_path_tensor_src_fp16_dst_fp32.sum+sm__ops_path_tensor_src_bf16_dst_fp32.sum+sm__ops_path_tensor_src_tf32_dst_fp32.sum"),
    ("flops_tensor", "sm__ops_path_tensor_src_fp16_dst_fp16.sum+sm__ops_path_tensor_src_fp16_bf16_tf32_dst_fp32.sum"),
    ("peak_fp64_flops_per_cycle", "2*sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained"),
    ("peak_fp32_flops_per_cycle", "2*sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"),
    ("float_thread_instructions", "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum+smsp__sass_thread_inst_executed_op_fmul_pred_on.sum+smsp__sass_thread_inst_executed_op_ffma_pred_on.sum+smsp__sass_thread_inst_executed_op_fp16_pred_on.sum"),
    ("instructions", "smsp__inst_executed.sum"),
    ("cycles", "sm__cycles_elapsed.avg"),
];

const L2_WRITES: &str =
    "lts__t_sectors_op_write.sum+lts__t_sectors_op_atom.sum+lts__t_sectors_op_red.sum";
const FLOPS_FP32: &str = "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum+smsp__sass_thread_inst_executed_op_fmul_pred_on.sum+2*smsp__sass_thread_inst_executed_op_ffma_pred_on.sum";
const FLOPS_FP64: &str = "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum+smsp__sass_thread_inst_executed_op_dmul_pred_on.sum+2*smsp__sass_thread_inst_executed_op_dfma_pred_on.sum";

/// nvprof's, where they are not ours too.
#[rustfmt::skip]
pub const NVPROFS: &[(&str, &str)] = &[
    ("sm_efficiency", "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed"),
    ("ipc", "sm__inst_executed.avg.per_cycle_active"),
    ("issued_ipc", "sm__inst_issued.avg.per_cycle_active"),
    ("inst_executed", "smsp__inst_executed.sum"),
    ("inst_issued", "smsp__inst_issued.sum"),
    ("inst_per_warp", "smsp__average_inst_executed_per_warp.ratio"),
    ("issue_slot_utilization", "smsp__issue_active.avg.pct_of_peak_sustained_active"),
    ("eligible_warps_per_cycle", "smsp__warps_eligible.sum.per_cycle_active"),
    ("branch_efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"),
    ("warp_execution_efficiency", "3.125*smsp__thread_inst_executed_per_inst_executed.ratio"),
    ("gld_efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"),
    ("gst_efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"),
    ("gld_throughput", "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum.per_second"),
    ("gst_throughput", "l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum.per_second"),
    ("gld_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
    ("gst_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"),
    ("gld_transactions_per_request", "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"),
    ("gst_transactions_per_request", "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio"),
    ("dram_read_throughput", "dram__bytes_read.sum.per_second"),
    ("dram_write_throughput", "dram__bytes_write.sum.per_second"),
    ("dram_read_transactions", "dram__sectors_read.sum"),
    ("dram_write_transactions", "dram__sectors_write.sum"),
    ("dram_utilization", "dram__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("l2_read_transactions", "lts__t_sectors_op_read.sum+lts__t_sectors_op_atom.sum+lts__t_sectors_op_red.sum"),
    ("l2_write_transactions", L2_WRITES),
    ("l2_read_throughput", "32*lts__t_sectors_op_read.sum.per_second+32*lts__t_sectors_op_atom.sum.per_second+32*lts__t_sectors_op_red.sum.per_second"),
    ("l2_write_throughput", "32*lts__t_sectors_op_write.sum.per_second+32*lts__t_sectors_op_atom.sum.per_second+32*lts__t_sectors_op_red.sum.per_second"),
    ("l2_tex_hit_rate", "lts__t_sector_hit_rate.pct"),
    ("tex_cache_hit_rate", "l1tex__t_sector_hit_rate.pct"),
    ("shared_efficiency", "smsp__sass_average_data_bytes_per_wavefront_mem_shared.pct"),
    ("shared_load_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"),
    ("shared_store_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"),
    ("shared_ld_bank_conflict", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"),
    ("shared_st_bank_conflict", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"),
    ("flop_count_sp", FLOPS_FP32),
    ("flop_count_dp", FLOPS_FP64),
    ("flop_count_hp", "smsp__sass_thread_inst_executed_op_hadd_pred_on.sum+smsp__sass_thread_inst_executed_op_hmul_pred_on.sum+2*smsp__sass_thread_inst_executed_op_hfma_pred_on.sum"),
    ("flop_sp_efficiency", "smsp__sass_thread_inst_executed_ops_fadd_fmul_ffma_pred_on.avg.pct_of_peak_sustained_elapsed"),
    ("flop_dp_efficiency", "smsp__sass_thread_inst_executed_ops_dadd_dmul_dfma_pred_on.avg.pct_of_peak_sustained_elapsed"),
    ("single_precision_fu_utilization", "smsp__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active"),
    ("double_precision_fu_utilization", "smsp__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active"),
    ("tensor_precision_fu_utilization", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"),
    ("stall_memory_dependency", "smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct"),
    ("stall_exec_dependency", "smsp__warp_issue_stalled_short_scoreboard_per_warp_active.pct+smsp__warp_issue_stalled_wait_per_warp_active.pct"),
    ("stall_sync", "smsp__warp_issue_stalled_barrier_per_warp_active.pct+smsp__warp_issue_stalled_membar_per_warp_active.pct"),
    ("warp_nonpred_execution_efficiency", "3.125*smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"),
    ("gld_requested_throughput", "smsp__sass_data_bytes_mem_global_op_ld.sum.per_second"),
    ("gst_requested_throughput", "smsp__sass_data_bytes_mem_global_op_st.sum.per_second"),
    ("global_hit_rate", "l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct"),
    ("shared_load_throughput", "128*l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum.per_second"),
    ("shared_store_throughput", "128*l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum.per_second"),
    ("local_load_transactions", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"),
    ("local_store_transactions", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"),
    ("l2_utilization", "lts__t_sectors.avg.pct_of_peak_sustained_elapsed"),
    ("shared_utilization", "l1tex__data_pipe_lsu_wavefronts_mem_shared.avg.pct_of_peak_sustained_elapsed"),
    ("ldst_fu_utilization", "smsp__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active"),
    ("special_fu_utilization", "smsp__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active"),
    ("flop_count_sp_add", "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum"),
    ("flop_count_sp_mul", "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum"),
    ("flop_count_sp_fma", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"),
    ("flop_count_dp_add", "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum"),
    ("flop_count_dp_mul", "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum"),
    ("flop_count_dp_fma", "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"),
    ("inst_fp_32", "smsp__sass_thread_inst_executed_op_fp32_pred_on.sum"),
    ("inst_fp_64", "smsp__sass_thread_inst_executed_op_fp64_pred_on.sum"),
    ("inst_integer", "smsp__sass_thread_inst_executed_op_integer_pred_on.sum"),
    ("inst_control", "smsp__sass_thread_inst_executed_op_control_pred_on.sum"),
    ("inst_compute_ld_st", "smsp__sass_thread_inst_executed_op_memory_pred_on.sum"),
    ("stall_inst_fetch", "smsp__warp_issue_stalled_no_instruction_per_warp_active.pct"),
    ("stall_memory_throttle", "smsp__warp_issue_stalled_drain_per_warp_active.pct+smsp__warp_issue_stalled_lg_throttle_per_warp_active.pct"),
    ("stall_not_selected", "smsp__warp_issue_stalled_not_selected_per_warp_active.pct"),
];

/// ncu's own names for figures that come from the launch, and ours.
pub const OF_LAUNCH: &[(&str, &str)] = &[
    ("launch__registers_per_thread", "registers_per_thread"),
    ("launch__waves_per_multiprocessor", "waves"),
    ("launch__grid_size", "blocks"),
    ("launch__block_size", "threads_per_block"),
    ("sm__maximum_warps_per_active_cycle_pct", "theoretical_occupancy"),
];

/// Each factor and name in a formula.
pub(super) fn terms(formula: &str) -> impl Iterator<Item = (f64, &str)> {
    formula.split('+').map(|term| {
        term.split_once('*')
            .map_or((1.0, term), |(factor, name)| (factor.parse().unwrap_or(1.0), name))
    })
}

/// The counters to read for the metrics that a user has named, or for ours if they have named none.
pub fn counters_for(requested: &[String]) -> Vec<String> {
    let known = OURS.iter().chain(NVPROFS);
    let is_wanted = |name: &str| {
        if requested.is_empty() {
            OURS.iter().any(|row| row.0 == name)
        } else {
            requested.iter().any(|asked| asked == name)
        }
    };
    let ours = known
        .filter(|(name, _)| is_wanted(name))
        .flat_map(|(_, formula)| terms(formula))
        .map(|(_, name)| name);
    let is_nvidias =
        |name: &&str| name.contains("__") && OF_LAUNCH.iter().all(|row| row.0 != *name);
    let mut names: Vec<_> = ours
        .chain(requested.iter().map(String::as_str).filter(is_nvidias))
        .map(str::to_owned)
        .collect();
    names.sort();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_kind_of_name_leads_to_its_counters() {
        let requested = [
            "warp_execution_efficiency",
            "l2_hit_rate",
            "launch__grid_size",
            "waves",
            "dram__bytes.sum",
        ]
        .map(str::to_owned);
        assert_eq!(
            counters_for(&requested),
            [
                "dram__bytes.sum",
                "lts__t_sector_hit_rate.pct",
                "smsp__thread_inst_executed_per_inst_executed.ratio"
            ]
        );
    }
}
