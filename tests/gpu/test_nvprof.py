"""`warplight nvprof` on a GPU that nvprof itself refuses."""

import csv

import pytest

from reading import by_name

METRICS = "gld_efficiency,achieved_occupancy"


def table(text):
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("==")))


def test_the_summary_and_the_saved_profile_have_a_runs_counts(bench):
    zoo = bench.build("kernel_zoo.cu", "-arch=native")
    expected = {name: kernel["calls"] for name, kernel in by_name(bench.profile(zoo)).items()}
    done = bench.warplight("nvprof", "--csv", "-s", "-o", "zoo.nvvp", zoo)
    rows = [row for row in table(done.stderr) if row["Type"] == "GPU activities"]
    printed = {row["Name"].split("(")[0]: int(row["Calls"]) for row in rows}
    assert done.returncode == 0 and expected.items() <= printed.items(), bench.text
    saved = by_name(bench.report(recording="zoo.nvvp"))
    assert {name: kernel["calls"] for name, kernel in saved.items()} == expected


@pytest.mark.parametrize("locked", [True, pytest.param(False, marks=pytest.mark.alone)])
def test_metrics_have_their_old_names(bench, locked):
    zoo = bench.build("kernel_zoo.cu", "-arch=native")
    done = bench.warplight("nvprof", "--csv", "--metrics", METRICS, zoo, locked=locked)
    values = {
        (row["Kernel"].split("(")[0], row["Metric Name"]): float(row["Avg"].rstrip("%"))
        for row in table(done.stderr)
    }
    assert values["strided_loads", "gld_efficiency"] == pytest.approx(12.5, abs=0.1), bench.text
    if locked:
        assert "Only the counters can give achieved_occupancy" in done.stderr
    else:
        assert 0 < values["low_occupancy", "achieved_occupancy"] < 0.2


def test_kernels_chooses_launches(bench):
    zoo = bench.build("kernel_zoo.cu", "-arch=native")
    flags = ["--csv", "--kernels", "::bank_conflicts:1", "-m"]
    done = bench.warplight("nvprof", *flags, "shared_load_transactions_per_request", zoo)
    assert [(row["Invocations"], float(row["Avg"])) for row in table(done.stderr)] == [("1", 32)]
