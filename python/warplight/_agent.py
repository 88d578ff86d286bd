"""The agent, which is the library that records this process. The executable unpacks it."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import os

from . import _executable

_NVTX_VARIABLE = "NVTX_INJECTION64_PATH"


class _Library:
    """One copy of the agent, to be called in either of two ways."""

    def __init__(self, path: str) -> None:
        self.releasing_lock = ctypes.CDLL(path)
        self.releasing_lock.warplight_end_block.restype = ctypes.c_uint64
        #: These calls keep the interpreter's lock, so other threads stay out of CUDA meanwhile.
        self.keeping_lock = ctypes.PyDLL(path)


# A process must keep to one copy, since each would take CUPTI for its own.
_library: _Library | None = None


class Outcome(enum.IntEnum):
    """How a block has begun. The agent's `entry/block.rs` has the same list."""

    TRACED = 0
    UNTRACED = 1
    NESTED = 2
    BUSY = 3
    FORKED = 4


def announce_to_nvtx() -> None:
    """A library looks for a tool only at its first NVTX call, which may come before any block."""
    if not os.environ.get(_NVTX_VARIABLE):
        # The first block meets the same failure, and reports it.
        with contextlib.suppress(_executable.Error, OSError):
            if agent := _executable.run("__agent"):
                os.environ[_NVTX_VARIABLE] = os.fsdecode(agent)


def begin_block(agent: bytes, settings: bytes) -> tuple[Outcome, int]:
    """Also gives the time at which it began. A refusal leaves no block open."""
    global _library
    if _library:
        # It may wait for another thread's copy, and that thread for the lock.
        calls = _library.releasing_lock
    else:
        _library = _Library(os.fsdecode(agent))
        calls = _library.keeping_lock
    start = ctypes.c_uint64()
    length = ctypes.c_size_t(len(settings))
    outcome = calls.warplight_begin_block(settings, length, ctypes.byref(start))
    return Outcome(outcome), start.value


def end_block(settings: bytes, grace_seconds: int) -> int:
    """Ends the block that began with these settings, and gives the time, or 0 if it is not open."""
    if not _library:
        return 0
    length = ctypes.c_size_t(len(settings))
    _library.keeping_lock.warplight_stop_block(settings, length)
    return int(_library.releasing_lock.warplight_end_block(settings, length, grace_seconds))
