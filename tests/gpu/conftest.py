"""The GPU suite: the real executable, driver and CUPTI, on programs whose counts are known.

Run as root, each program runs as an ordinary user with the counters locked.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import machine

HERE = Path(__file__).resolve().parent


def pytest_addoption(parser):
    parser.addoption("--warplight", default="warplight", help="the executable to test")
    parser.addoption("--packages", type=Path, help="a folder with the packages to test")
    parser.addoption("--keep", type=Path, help="a folder for each test's summary and recordings")


def find_source(name):
    own = HERE / "programs" / name
    return own if own.exists() else machine.PROGRAMS / name


@pytest.fixture(scope="session")
def build_once():
    """Builds each program once, in a folder where the locked user can read its source."""
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)

        @functools.cache
        def build(source, *flags):
            folder = Path(tempfile.mkdtemp(dir=root))
            folder.chmod(0o755)
            copy = Path(shutil.copy(find_source(source), folder))
            return machine.build_cuda(copy, folder, *flags)

        yield build


class Bench:
    """A scratch folder that the locked user can write to."""

    PATIENCE = 240

    def __init__(self, folder, executable, build_once):
        self.folder = folder
        self.build_once = build_once
        self.executable = shutil.copy(shutil.which(executable), folder)
        self.recording = folder / "run.warp"
        self.text = ""

    def build(self, source, *flags):
        return Path(shutil.copy(self.build_once(source, *flags), self.folder))

    def source(self, name):
        return Path(shutil.copy(find_source(name), self.folder))

    def start(self, *command, locked=True, **variables):
        wrapper = [HERE / "as_locked_user.sh"] if locked and os.geteuid() == 0 else []
        return subprocess.Popen(
            [*wrapper, *map(str, command)],
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.folder), "COLUMNS": "100"} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=self.PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            self.text += "".join(process.communicate())
            raise
        self.text += stdout + stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def execute(self, *command, **options):
        return self.finish(self.start(*command, **options))

    def warplight(self, *arguments, **options):
        return self.execute(self.executable, *arguments, **options)

    @contextlib.contextmanager
    def running(self, *arguments):
        """A run in a process group of its own, to be talked to or signalled meanwhile."""
        process = self.start(self.executable, "run", "-o", self.recording, *arguments)
        try:
            yield process
        finally:
            self.finish(process)

    def profile(self, *arguments, complete=True, **variables):
        # A run with no GPU work would leave an earlier recording in place.
        self.recording.unlink(missing_ok=True)
        done = self.warplight("run", "-o", self.recording, *arguments, **variables)
        assert done.returncode == 0, self.text
        report = self.report()
        assert report["complete"] == complete, self.text
        return report

    def python(self, script, *arguments, **options):
        return self.profile("python3", self.source(script), *arguments, **options)

    def report(self, *options, recording=None):
        command = [self.executable, "report", "--json", recording or self.recording, *options]
        return json.loads(subprocess.check_output(command, cwd=self.folder))


@pytest.fixture
def bench(request, build_once):
    if shutil.which("nvidia-smi") is None:
        pytest.skip("this machine has no NVIDIA GPU")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        bench = Bench(Path(folder), request.config.getoption("--warplight"), build_once)
        yield bench
        if keep := request.config.getoption("--keep"):
            keep.mkdir(parents=True, exist_ok=True)
            name = request.node.name.replace("/", "_")
            (keep / f"{name}.txt").write_text(bench.text)
            for recording in filter(Path.is_file, bench.folder.glob("*.warp")):
                shutil.copy(recording, keep / f"{name}-{recording.name}")
