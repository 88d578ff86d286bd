"""The cell magic `%%warplight`."""

from __future__ import annotations

import ast
import shlex
from typing import Any

from ._block import record
from ._executable import Error


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext warplight`."""

    def warplight(line: str, cell: str | None = None) -> object:
        """Records the GPU work of a cell, and prints its summary.

        %%warplight [VARIABLE] [OPTIONS]

        VARIABLE gets the run. `%warplight --help` lists the options.
        """
        # IPython refuses a cell magic with no body, so only the line magic can stand alone.
        words = shlex.split(line) if cell is not None else ["--help"]
        return _run_cell(shell, words, cell or "")

    shell.register_magic_function(warplight, "line_cell")


def _run_cell(shell: Any, words: list[str], cell: str) -> object:
    """Gives the value of the cell's last expression, for the notebook to show."""
    from IPython.core.error import UsageError

    variable = words.pop(0) if words and not words[0].startswith("-") else None
    if variable is not None and not variable.isidentifier():
        raise UsageError(f"{variable!r} cannot name a variable. To name the file, use -o.")

    # A syntax error should leave no recording, and compiling is no part of the cell's time.
    # The empty line stands for the magic's own, so that lines have the numbers that the user sees.
    source = "\n" + shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.execution_count)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    statements = shell.compile(tree, file, "exec")
    expression = shell.compile(ast.Expression(last), file, "eval") if last else None

    has_begun = False
    try:
        with record(words) as run:
            has_begun = True
            if variable:
                shell.user_ns[variable] = run
            exec(statements, shell.user_global_ns, shell.user_ns)
            return expression and eval(expression, shell.user_global_ns, shell.user_ns)
    except Error as error:
        if has_begun:
            raise
        # IPython shows this one without a traceback.
        raise UsageError(str(error)) from None
