"""Finding NVIDIA's tools on this machine, and building programs with them."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"


def toolkit() -> Path:
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        raise SystemExit("nvcc is not on the PATH")
    return Path(nvcc).resolve().parent.parent


def find_nsys() -> str | None:
    """$NSYS, the one on the PATH, or the one inside Nsight Compute."""
    bundled = sorted(Path("/opt/nvidia").glob("nsight-compute/*/host/target-linux-*/nsys"))
    return os.environ.get("NSYS") or shutil.which("nsys") or (str(bundled[-1]) if bundled else None)


def build_cuda(source: Path, folder: Path, *flags: str) -> Path:
    program = folder / source.stem
    command = [str(toolkit() / "bin/nvcc"), "-O2", *(flags or ["-arch=native"])]
    subprocess.run([*command, str(source), "-o", str(program)], check=True)
    return program


def build_floor(folder: Path) -> Path:
    library = folder / "cupti_floor.so"
    command = ["g++", "-O2", "-shared", "-fPIC", str(PROGRAMS / "cupti_floor.cpp")]
    for root in (toolkit(), toolkit() / "extras/CUPTI"):
        command += [f"-I{root}/include", f"-L{root}/lib64", f"-Wl,-rpath,{root}/lib64"]
    subprocess.run([*command, "-lcupti", "-o", str(library)], check=True)
    return library


def nsys_profile(nsys: str, report: Path) -> list[str]:
    """The start of a command that traces what warplight does by default, and samples nothing."""
    tracing = ["-t", "cuda,nvtx", "--cuda-graph-trace=node", "-s", "none", "--cpuctxsw=none"]
    return [nsys, "profile", *tracing, "-o", str(report)]


def nsys_kernels(nsys: str, report: Path) -> dict[str, tuple[int, int]]:
    """Each kernel's count and total nanoseconds, from nsys's own summary."""
    command = [nsys, "stats", "-q", "-r", "cuda_gpu_kern_sum", "-f", "csv", str(report)]
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = csv.DictReader(table[table.index("Time (%)") :].splitlines())
    return {row["Name"]: (int(row["Instances"]), int(row["Total Time (ns)"])) for row in rows}
