"""The demo's kernels are compiled side by side. Run as a module, this rewrites their list."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import locket
import numba
import numpy as np
import pytest
import yaml
from numba.core import event
from numba.core.registry import CPUDispatcher

import lsm_cloud
from lsm_cloud.demo.compiling import KERNELS, numba_type, taking_turns
from lsm_cloud.demo.study import generate
from lsm_cloud.geo.grid import Window

PROJECT = Path(__file__).parents[2]
HEADING = (
    "# Written by `make kernels`: each module's kernels, and the types that the demo gives them.\n"
)
# Their libraries take longer to import than their kernels take to compile.
LEFT_TO_THE_RUN = ("lsm_cloud.insar.contrasts", "lsm_cloud.models.fitting.encoding")


def written(kind):
    if isinstance(kind, numba.types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, numba.types.BaseTuple):
        own = getattr(kind, "instance_class", tuple)
        return {f"{own.__module__}.{own.__name__}": [written(part) for part in kind]}
    return str(kind)


def record(file):
    """List what the demo asks of numba. The process must not have called a kernel before."""
    modules, plain = {}, CPUDispatcher.compile

    def noting(kernel, types):
        module, entry = kernel.__module__, [kernel.__name__, *map(written, types)]
        from_python = sys._getframe(1).f_code.co_name == "_compile_for_args"
        if from_python and module.startswith("lsm_cloud.") and module not in LEFT_TO_THE_RUN:
            modules.setdefault(module, {})[
                yaml.safe_dump(entry, default_flow_style=True, width=999)
            ] = 0
        return plain(kernel, types)

    CPUDispatcher.compile = noting
    with TemporaryDirectory() as folder:
        lsm_cloud.run(generate(Path(folder)))
    blocks = (
        f"{name}:\n" + "".join(f"- {own}" for own in lines) for name, lines in modules.items()
    )
    file.write_text(HEADING + "".join(blocks))


def entries(file):
    modules = yaml.safe_load(file.read_text())
    return {f"{module} {entry}" for module, listed in modules.items() for entry in listed}


@pytest.mark.slow
def test_the_list_holds_the_kernels_that_the_demo_calls(tmp_path):
    command = [sys.executable, "-m", "tests.demo.test_compiling", tmp_path / "kernels.yaml"]
    subprocess.run(command, cwd=PROJECT, check=True)
    assert entries(tmp_path / "kernels.yaml") == entries(KERNELS), "Run `make kernels`."


@pytest.mark.parametrize(
    ("given", "value"),
    [
        ("bool", True),
        ("uint64", np.uint64(1)),
        ("float32 2 C", np.ones((2, 2), "f4")),
        ("int16 1 A", np.ones(4, "i2")[::2]),
        ("uint8 1 C readonly", np.frombuffer(b"ab", "u1")),
        ({"builtins.tuple": ["int64", "float64"]}, (1, 1.0)),
        ({"lsm_cloud.geo.grid.Window": ["int64"] * 4}, Window(0, 0, 1, 1)),
    ],
)
def test_a_written_type_is_the_one_that_numba_gives_to_such_a_value(given, value):
    assert numba_type(given) == numba.typeof(value)
    assert written(numba.typeof(value)) == given


def test_a_kernel_is_locked_while_it_is_compiled_and_numba_is_then_as_before(tmp_path):
    def twice(number):
        return 2 * number

    def is_locked():
        try:
            with locket.lock_file(tmp_path / "lsm_cloud.trial.twice", timeout=0):
                return False
        except locket.LockError:
            return True

    class Watcher(event.Listener):
        def on_start(self, _):
            seen.append(is_locked())

        on_end = on_start

    twice.__module__, seen, plain = "lsm_cloud.trial", [], CPUDispatcher.compile
    with taking_turns(tmp_path), event.install_listener("numba:compile", Watcher()):
        assert numba.njit(twice)(4) == 8
    assert (seen, is_locked(), CPUDispatcher.compile) == ([True, True], False, plain)


AFTER_COMPILING = """
import json, pathlib, sys
import numpy as np
from lsm_cloud.demo.compiling import compiling_ahead
from lsm_cloud.kernel import as_float, whole

with compiling_ahead(2, pathlib.Path(sys.argv[1])) as processes:
    codes = [process.wait() for process in processes]
    values = [whole(2.6), whole(np.float32(-2.6)), as_float(7)]
hits, misses = (
    [str(types[0]) for kernel in (whole, as_float) for types in getattr(kernel.stats, name)]
    for name in ("cache_hits", "cache_misses")
)
print(json.dumps([codes, values, hits, misses]))
"""


def test_listed_kernels_come_from_the_cache_and_a_wrong_entry_does_no_harm(tmp_path):
    wrong = [["gone", "int64"], ["whole", "int64", "int64"], ["as_float", "float32 2 C"]]
    listed = {"lsm_cloud.gone": wrong, "lsm_cloud.kernel": [*wrong, ["whole", "float64"]]}
    (tmp_path / "kernels.yaml").write_text(yaml.safe_dump(listed))
    command = [sys.executable, "-c", AFTER_COMPILING, tmp_path / "kernels.yaml"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    said = json.loads(subprocess.check_output(command, env=env, cwd=PROJECT))
    assert said == [[0, 0], [3, -3, 7.0], ["float64"], ["float32", "int64"]]


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else KERNELS)
