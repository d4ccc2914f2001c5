"""The `lsm` command."""

import atexit
import gc
import io
import signal
import sys
import traceback

from lsm_cloud.cli.commands import app
from lsm_cloud.engine.process import tune_process
from lsm_cloud.errors import LsmError, passing

BUG, BAD_INPUT = 1, 2
# EX_TEMPFAIL of sysexits.h.
PASSING_FAILURE = 75


def main() -> None:
    """Run the command. Its exit code tells a job's scheduler whether trying again may help."""
    tune_process()
    # Searching the libraries' objects for garbage at exit costs half a second.
    atexit.register(gc.freeze)
    # A name that the output's encoding lacks must not fail a run that has succeeded.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As a container's first process, Python would ignore this. Leaving frees the run's lease.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(PASSING_FAILURE))
    try:
        app(prog_name="lsm")
    except Exception as error:
        # `--help` does not wait for this.
        from lsm_cloud.io.files import unsigned

        if not isinstance(error, LsmError | OSError):
            print(unsigned(traceback.format_exc()), end="", file=sys.stderr)
            sys.exit(BUG)
        print(unsigned(f"Error: {error}"), file=sys.stderr)
        sys.exit(PASSING_FAILURE if passing(error) else BAD_INPUT)
