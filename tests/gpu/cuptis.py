"""Running a test with each copy of CUPTI on this machine."""

import os
from pathlib import Path

import pytest

import machine


def other_cuptis():
    """Those beside nsys that know a Hopper, and any in $WARPLIGHT_TEST_CUPTIS."""
    nsys = machine.find_nsys()
    beside = Path(nsys).resolve().parent.glob("libcupti.so.*") if nsys else []
    named = filter(None, os.environ.get("WARPLIGHT_TEST_CUPTIS", "").split(":"))
    return [*sorted(str(path) for path in beside if path.name >= "libcupti.so.11.8"), *named]


def choose(cupti):
    """The options that pick this copy. `None` leaves the choice to warplight."""
    return ["--cupti", cupti] if cupti else []


each_cupti = pytest.mark.parametrize(
    "cupti", [None, *other_cuptis()], ids=lambda path: str(path)[-24:]
)
