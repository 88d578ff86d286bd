"""`inspect`, against ncu on the same GPU and on programs whose results are known."""

import subprocess
import sys

import pytest

import machine
from reading import by_name, figure, findings, problems
from test_frameworks import needs

SOURCES = ["probes", pytest.param("counters", marks=pytest.mark.alone)]
NCU_NAMES = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "local_load_requests": "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum",
    "local_store_requests": "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "theoretical_occupancy": "sm__maximum_warps_per_active_cycle_pct",
}
ZOO_FAULTS = {
    "strided_loads": ("uncoalesced-access", "in[thread_index() * 8]"),
    "bank_conflicts": ("bank-conflicts", "tile[threadIdx.x][row]"),
    "local_memory": ("local-memory", "sum += table["),
    "low_occupancy": ("low-occupancy", None),
    "tiny_grid": ("small-grid", None),
}


def inspect(bench, source, *arguments):
    """Probes are what a locked user gets unasked. Gives the report and the program's output."""
    done = bench.warplight(
        "inspect", "-f", "-o", bench.recording, *arguments, locked=source == "probes"
    )
    assert done.returncode == 0, bench.text
    assert f"inspected with {source}" in done.stderr
    return bench.report(), done.stdout


def alone(*command):
    return subprocess.check_output(command, text=True)


def test_the_zoos_faults_are_found_on_their_lines(bench):
    zoo = bench.build("kernel_zoo.cu", "-arch=native", "-lineinfo")
    report, output = inspect(bench, "probes", "--rerun", zoo)
    assert output == alone(zoo) * 2
    assert problems(report) == []
    for name, kernel in by_name(report).items():
        fault, code = ZOO_FAULTS.get(name, (None, None))
        assert findings(kernel) == ([fault] if fault else []), name
        assert kernel["metrics"]["duration_ns"]["source"] == "launch"
        if code:
            texts = {line["line"]: line["text"] for line in kernel["lines"]}
            assert code in texts[kernel["findings"][0]["line"]]


@pytest.mark.alone
def test_counters_find_the_zoos_faults_too(bench):
    zoo = bench.build("kernel_zoo.cu")
    report, output = inspect(bench, "counters", zoo)
    assert output == alone(zoo)
    faults = {name: [fault] for name, (fault, _) in ZOO_FAULTS.items()}
    found = {name: findings(kernel) for name, kernel in by_name(report).items() if findings(kernel)}
    assert found == faults | {"divergent_loop": ["divergence"]}


@pytest.mark.alone
@pytest.mark.parametrize(("source", "slack"), [("kernel_zoo.cu", 0.07), ("patterns.cu", 0.2)])
def test_probes_count_what_ncu_counts(bench, source, slack):
    """The hardware also counts the wavefronts that other accesses make it repeat."""
    program = bench.build(source, "-arch=native", "-lineinfo")
    theirs = machine.ncu_metrics(program, list(NCU_NAMES.values()))
    ours = by_name(inspect(bench, "probes", program)[0])
    assert ours.keys() == theirs.keys()
    differences = [
        (kernel, name, figure(ours[kernel], name), theirs[kernel][ncus])
        for kernel in ours
        for name, ncus in NCU_NAMES.items()
        if figure(ours[kernel], name)
        != pytest.approx(theirs[kernel][ncus], rel=slack if "wavefronts" in name else 0, abs=0.01)
    ]
    assert differences == []


@pytest.mark.parametrize("source", SOURCES)
def test_each_pattern_gets_its_finding(bench, source):
    program = bench.build("patterns.cu", "-arch=native", "-lineinfo")
    report, output = inspect(bench, source, program)
    assert output == alone(program)
    faults = {
        "fine": [],
        "uncoalesced": ["uncoalesced-access"],
        "conflicts": ["bank-conflicts"],
        "local": ["local-memory"],
        "contended": ["atomic-contention"],
    }
    kernels = by_name(report)
    if source == "counters":
        # These are told by one instruction, and counters add all of them up.
        del kernels["contended_atomics"], kernels["uncoalesced_among_others"]
    found = {name: findings(kernel) for name, kernel in kernels.items()}
    assert found == {name: faults[name.split("_")[0]] for name in kernels}
    if source == "probes":
        assert figure(kernels["fine_bulk"], "bulk_load_bytes") == 4224 * 1024
        assert figure(kernels["fine_bulk_store"], "bulk_store_bytes") == 4224 * 1024
        assert figure(kernels["fine_atomics"], "global_atomic_requests") == 4224 * 8 * 2
        partial = {
            name for name, it in kernels.items() if it["metrics"]["global_load_requests"]["partial"]
        }
        assert partial - {"fine_bulk"} == {"fine_tensor_copy", "fine_texture"}


@pytest.mark.alone
@pytest.mark.parametrize("source", SOURCES)
def test_hard_kernels_get_their_limits_and_savings(bench, source):
    program = bench.build("hard_kernels.cu", "-arch=native", "-lineinfo")
    kernels = by_name(inspect(bench, source, "--rerun", program)[0])
    thin, full = kernels["void thin_grid<240>"], kernels["void thin_grid<1320>"]
    assert findings(thin) == ["too-few-warps"] and findings(full) == []
    gain = figure(thin, "duration_ns") - figure(full, "duration_ns")
    assert gain / 2 < thin["findings"][0]["saving_ns"] < 2 * gain
    assert findings(kernels["void epilogue<32>"]) == []
    assert kernels["shared_only"]["limit"]["unit"] == "l1"
    assert "bank-conflicts" in findings(kernels["wmma_line"])
    assert {"register-spills", "local-memory"} & set(findings(kernels["spills"]))
    assert figure(kernels["spills"], "local_load_requests") == pytest.approx(45e6, rel=0.1)
    conflicts = kernels["wmma_line"]["findings"][0]
    texts = {line["line"]: line["text"] for line in kernels["wmma_line"]["lines"]}
    assert "load_matrix_sync" in texts[conflicts["line"]]


@pytest.mark.alone
def test_a_trace_finds_the_faults_of_a_first_touch(bench):
    report = bench.profile(bench.build("hard_kernels.cu", "-arch=native"))
    assert "page-faults" in findings(report)


@pytest.mark.alone
def test_counters_agree_with_ncu(bench):
    zoo = bench.build("kernel_zoo.cu")
    runs = [machine.ncu_metrics(zoo, machine.ZOO_METRICS) for _ in range(3)]
    ours = by_name(inspect(bench, "counters", "--metrics", ",".join(machine.ZOO_METRICS), zoo)[0])
    # These vary from run to run. Each may lie this far outside ncu's three, as a share and in all.
    # A replay's restored memory is still being written out of L2 while the kernel runs.
    slack = {
        "dram__bytes_write": (0, 3e7),
        "dram__": (0.03, 5e6),
        "gpu__time": (0.05, 0),
        "sm__warps": (0.03, 0),
        "l1tex__data": (0.01, 0),
    }
    outside = []
    for kernel in runs[0]:
        for name in machine.ZOO_METRICS:
            values, value = [run[kernel][name] for run in runs], figure(ours[kernel], name)
            share, most = next(
                (it for start, it in slack.items() if name.startswith(start)), (0, 0.01)
            )
            if not min(values) * (1 - share) - most <= value <= max(values) * (1 + share) + most:
                outside.append((kernel, name, value, values))
    assert outside == [], str(outside)


@pytest.mark.alone
def test_every_name_that_we_list_has_a_value(bench):
    listed = bench.warplight("inspect", "--list-metrics").stdout.splitlines()
    names = sorted({line.split("\t")[0] for line in listed if "__" not in line.split("\t")[0]})
    assert len(names) > 60 and len(listed) > 1000
    bench.text = ""
    wanted = ",".join([*names, "lts__t_sectors", "no__such.metric"])
    zoo = bench.build("kernel_zoo.cu")
    report, _ = inspect(bench, "counters", "--kernel", "bank", "--metrics", wanted, zoo)
    assert [problem["evidence"] for problem in report["problems"]] == [["no__such.metric"]]


@pytest.mark.parametrize("source", SOURCES)
def test_awkward_launches_keep_their_results(bench, source):
    program = bench.build("awkward_launches.cu")
    report, output = inspect(bench, source, program)
    assert output == alone(program)
    kernels = by_name(report)
    assert {name: it["skipped"] for name, it in kernels.items() if it["skipped"]} == {
        "in_host": "outside-memory",
        "in_host_packed": "outside-memory",
        "waits_for_host": "outside-memory",
        "ncclDevKernel_lookalike": "collective",
        "barrier_on_stream_kernel_threadgroup": "collective",
        "allreduce_block_scale": "collective",
        "oversized": "refused",
    } | ({"prints": "prints"} if source == "counters" else {}) | (
        {"in_plain": "outside-memory"} if "in_plain" in output else {}
    )
    assert {"outside-memory", "collective-skipped"} <= set(problems(report))
    shapes = {
        it["grid"][0]: (it["calls"], it["measured_calls"]) for it in kernels["in_place"]["shapes"]
    }
    of_three = 1 if source == "probes" else 2
    assert shapes == {2: (20, 2), 4: (3, of_three), 8: (3, of_three)}
    assert kernels["in_threads"]["calls"] == 40
    assert kernels["after_reset"]["shapes"][0]["measured_calls"] == 1


def test_locked_counters_are_explained_and_the_program_runs_on(bench):
    zoo = bench.build("kernel_zoo.cu")
    done = bench.warplight("inspect", "--with", "counters", "-o", bench.recording, zoo)
    assert (done.returncode, done.stdout) == (0, alone(zoo))
    assert "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" in done.stderr
    assert findings(by_name(bench.report())["low_occupancy"]) == ["low-occupancy"]


def test_launches_are_chosen_by_name_range_and_number(bench):
    program = bench.build("awkward_launches.cu")

    def measured(*options):
        kernels = by_name(inspect(bench, "probes", *options, program)[0])
        shapes = [(name, shape) for name, kernel in kernels.items() for shape in kernel["shapes"]]
        return {(name, shape["grid"][0]): shape["measured_calls"] for name, shape in shapes}

    assert measured("--range", "^chosen$") == {("in_range", 2): 1}
    assert measured("--kernel", "^in_host\\b") == {("in_host", 2): 1}
    chosen = measured("--kernel", "place", "--skip", "2", "--count", "9")
    assert chosen == {("in_place", 2): 9, ("in_place", 4): 1, ("in_place", 8): 1}


@needs("torch", "triton", "cupy")
@pytest.mark.parametrize("source", SOURCES)
def test_stock_libraries_keep_their_results(bench, source):
    script = bench.source("libraries.py")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as plain:
        if source == "counters":
            plain.wait()
        report, output = inspect(bench, source, sys.executable, script)
        assert output == plain.communicate()[0]
    assert problems(report) == []
    for word in ["gemm", "nvjet", "cudnn", "flash_fwd", "softmax", "doubled", "every_eighth"]:
        kernel = next(it for it in report["kernels"] if word in it["name"].lower())
        assert kernel["shapes"][0]["measured_calls"] == 2, word
        assert figure(kernel, "duration_ns") > 0
        loads = kernel["metrics"]["global_load_requests"]
        assert loads["value"] > 0 or loads["partial"] or source == "counters", word
    gemm = next(it for it in report["kernels"] if "gemm" in it["name"])
    assert findings(gemm) == []
    strided = by_name(report)["every_eighth"]
    assert findings(strided) == ["uncoalesced-access"]
    if source == "probes":
        texts = {line["line"]: line["text"] for line in strided["lines"]}
        assert "offsets * 8" in texts[strided["findings"][0]["line"]]
