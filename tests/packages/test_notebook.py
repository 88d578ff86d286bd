"""`%%warplight` and the page, in a real Jupyter kernel."""

import html
import os
import re
import sys

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

TORCHES = [path for path in os.environ.get("WARPLIGHT_TEST_TORCHES", "").split(":") if path]


def execute(sandbox, *cells, timeout=300, **variables):
    """Gives each cell's outputs. The first cell that is run loads the extension."""
    cells = ["%load_ext warplight\nimport warplight, gpu", *cells]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    manager = KernelManager(transport="ipc", ip=str(sandbox.folder / "kernel"))
    client = NotebookClient(notebook, manager, timeout=timeout, allow_errors=True)
    client.execute(cwd=sandbox.folder, env=sandbox.variables | variables, cleanup_kc=True)
    assert notebook.cells[0].outputs == []
    return [cell.outputs for cell in notebook.cells[1:]]


def printed(outputs, stream="stdout"):
    return "".join(output.text for output in outputs if output.get("name") == stream)


def of_type(outputs, kind):
    (output,) = [output for output in outputs if output.output_type == kind]
    return output


def test_cells_are_recorded_one_after_another_however_they_end(sandbox):
    plain, raising, interrupted, block, counts = execute(
        sandbox,
        "%%warplight first --top 3\nanswer = 6\ngpu.launch('plain', 2)\nanswer * 7",
        "%%warplight second\ngpu.launch('raising', 3)\nraise ValueError('mine')",
        # This is how Jupyter interrupts a kernel.
        "%%warplight third\nimport os, signal, time\ngpu.launch('interrupted', 4)\n"
        "os.killpg(0, signal.SIGINT)\ntime.sleep(3600)",
        "with warplight.profile() as fourth:\n    gpu.launch('block', answer)",
        "[run.report['kernels'][0]['calls'] for run in (first, second, third, fourth)]",
    )
    assert "plain" in printed(plain) and "notebook.warp" in printed(plain)
    assert of_type(plain, "execute_result").data["text/plain"] == "42"
    assert "raising" in printed(raising) and of_type(raising, "error").evalue == "mine"
    assert "interrupted" in printed(interrupted)
    assert of_type(interrupted, "error").ename == "KeyboardInterrupt"
    assert "block" in printed(block) and printed(block, "stderr") == ""
    assert of_type(counts, "execute_result").data["text/plain"] == "[2, 3, 4, 6]"


def test_a_mistake_runs_nothing_and_leaves_no_file(sandbox):
    option, variable, syntax, usage = execute(
        sandbox,
        "%%warplight --cpu\nprint('ran')",
        "%%warplight run.warp\nprint('ran')",
        "%%warplight\nprint('ran')\n(",
        "%warplight --help",
    )
    assert "--cpu" in printed(option, "stderr") and "use -o" in printed(variable, "stderr")
    assert of_type(syntax, "error").ename.endswith("Error")
    assert "%%warplight [VARIABLE]" in printed(usage, "stderr")
    assert printed(option + variable + syntax + usage) == "" and sandbox.recordings() == []


def test_a_run_shows_itself_as_the_page_and_names_stay_text(sandbox):
    _, shown = execute(sandbox, "%%warplight run\ngpu.launch('\"></iframe><b>')", "run")
    data = of_type(shown, "execute_result").data
    frame = re.fullmatch(
        r'<iframe [^<>]*sandbox="allow-scripts" [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>',
        data["text/html"],
    )
    assert html.unescape(frame[1]).lower().startswith("<!doctype html>")
    assert data["text/plain"] == f"<warplight.Run {sandbox.folder}/notebook.warp>"


@pytest.mark.parametrize("torch", TORCHES)
def test_operators_lead_to_the_cells_own_lines(sandbox, torch):
    packages = os.path.dirname(os.path.dirname(torch)) + "/lib/python{}.{}/site-packages"
    path = f"{sandbox.variables['PYTHONPATH']}:{packages.format(*sys.version_info)}"
    *_, lines = execute(
        sandbox,
        "from training import model, torch",
        "%%warplight run\nx = torch.ones(2, 8)\ny = model(x)",
        "print(run.summary(by='line'), run.summary(by='module'))",
        PYTHONPATH=path,
    )
    assert re.search(r"\d+\.py:3\b", printed(lines)) and "Linear" in printed(lines)
