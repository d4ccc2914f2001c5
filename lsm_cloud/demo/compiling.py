"""Compile the demo's kernels side by side, since numba compiles one at a time in a process.

Further processes fill numba's cache from `kernels.yaml`, which lists the kernels in the order in
which the demo needs them. The run asks the cache only for the types that it meets, and compiles
whatever is not there. So a list that is out of date costs time, and changes no result.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import locket
import numba
import numpy as np
import yaml
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from lsm_cloud.engine.process import tune_process

# `make kernels` writes it.
KERNELS = Path(__file__).with_name("kernels.yaml")
# Each compiles NumPy's functions for itself, so more would gain little.
MOST_PROCESSES = 6


@contextmanager
def compiling_ahead(cores: int, kernels: Path = KERNELS) -> Iterator[list[subprocess.Popen]]:
    """Compile in a process for each core while the block runs. Only the command may do this."""
    count = min(cores, MOST_PROCESSES) if cores > 1 else 0
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryDirectory() as locks, taking_turns(Path(locks)), ExitStack() as stack:
        processes, command = [], [sys.executable, "-Pm", __name__, str(kernels), locks]
        for _ in range(count):
            # If one fails, the run compiles its share, and reports any fault in a kernel.
            process = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.terminate)
        yield processes


@contextmanager
def taking_turns(locks: Path) -> Iterator[None]:
    """Let one process at a time load or compile each of our kernels.

    None is then compiled twice. And numba numbers its files without a lock, so two processes that
    saved one kernel for different types could leave the code of one under the key of the other.
    Locks are taken from caller to callee, and so cannot deadlock.
    """
    plain = CPUDispatcher.compile

    def in_turn(kernel: Any, types: Any) -> Any:
        if not kernel.__module__.startswith("lsm_cloud."):
            return plain(kernel, types)
        lock = locket.lock_file(locks / f"{kernel.__module__}.{kernel.__name__}")
        with global_compiler_lock, lock:
            return plain(kernel, types)

    CPUDispatcher.compile = in_turn  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        CPUDispatcher.compile = plain  # type: ignore[method-assign]


def numba_type(given: str | dict[str, list[Any]]) -> Any:
    """The type that is written as `int64`, `float32 2 C readonly`, or `{tuple's class: parts}`."""
    if isinstance(given, dict):
        ((name, parts),) = given.items()
        return numba.types.BaseTuple.from_types(list(map(numba_type, parts)), resolve_name(name))
    words: list[Any] = given.split()
    dtype, *array = words
    scalar = numba.from_dtype(np.dtype(dtype))
    if not array:
        return scalar
    return numba.types.Array(scalar, int(array[0]), array[1], readonly="readonly" in array)


def _compile_share(kernels: Path, locks: Path) -> None:
    """Compile each module that no other process has taken. Its kernels share much of their code."""
    for module, listed in yaml.safe_load(kernels.read_text()).items():
        try:
            (locks / module).touch(exist_ok=False)
        except FileExistsError:
            continue
        for name, *types in listed:
            with suppress(ImportError, AttributeError, TypeError, numba.NumbaError):
                kernel = resolve_name(f"{module}:{name}")
                if kernel.stats.cache_path:
                    kernel.compile(tuple(map(numba_type, types)))


if __name__ == "__main__":
    tune_process()
    with taking_turns(Path(sys.argv[2])):
        _compile_share(*map(Path, sys.argv[1:]))
    # Freeing the compiler's objects would take a core from the run.
    os._exit(0)
