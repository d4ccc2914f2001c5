"""The errors that `lsm` prints without a traceback."""

import difflib
import errno
from collections.abc import Iterable


class LsmError(Exception):
    """A failure whose message names its cause and what to do about it."""


class InputError(LsmError, ValueError):
    """A file or setting that cannot be used as it is."""


class HeldBackError(InputError):
    """An update that is much worse than the published version, which therefore stays."""


class StoreError(LsmError):
    """A store that cannot be read or written."""


class PassingError(LsmError):
    """A failure of the cluster or the storage, after which the same run may well succeed."""


class StoreUnavailableError(StoreError, PassingError):
    """A store that is away or full."""


def passing(error: BaseException) -> bool:
    """Whether a failure may be gone by the next run, with no change to the study."""
    strain = errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EBUSY, errno.ESTALE
    if isinstance(error, OSError) and error.errno in strain:
        return True
    return isinstance(error, PassingError | ConnectionError | TimeoutError)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """A message about a misspelt name that suggests the nearest known one."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
    return f"unknown {what} '{name}'. {hint}"
