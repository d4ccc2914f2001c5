"""s3fs, made to wait for a server that is away and to keep signatures out of its errors.

botocore says where a bucket is and who we are, so profiles, roles, regions and endpoints work as
in any AWS tool.
"""

import asyncio
import errno
import logging
import os
import posixpath
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from botocore import exceptions
from s3fs.core import S3_RETRYABLE_ERRORS, S3FileSystem

from lsm_cloud.errors import StoreUnavailableError
from lsm_cloud.store.s3_options import environment_options, own_options

WAIT_SECONDS = 120
LONGEST_PAUSE = 2
KEYS_A_DELETE = 1000
CLIENT_CONFIG = {
    # `_patiently` tries again, by the clock and not by a count.
    "retries": {"total_max_attempts": 1},
    "max_pool_connections": 64,
    "connect_timeout": 10,
    "read_timeout": 300,
    "parameter_validation": False,
    # The store has checksums of its own, and many servers other than Amazon's refuse these.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}
NO_ANSWER = (exceptions.ConnectionError, *S3_RETRYABLE_ERRORS)


class S3(S3FileSystem):
    """Buckets as the environment reaches them, or as `access` says: see `own_options`."""

    cachable = False

    def __init__(self, access: str = "", asynchronous: bool = False, **configured: Any) -> None:
        # fsspec adds the user's settings for s3fs, which are the store's and not an input's own.
        options = own_options(access) if access else environment_options(configured)
        options["config_kwargs"] = CLIENT_CONFIG | options.get("config_kwargs", {})
        # A cached listing would hide what workers and other runs have written since.
        options |= {"use_listings_cache": False, "asynchronous": asynchronous}
        # With more than one part at a time, s3fs asks for an object's size before each read.
        super().__init__(**{"max_concurrency": 1, **options})
        self._keys_to_check = "the input's key `s3`" if access else "AWS_ENDPOINT_URL"
        self._if_refused = "Check the AWS credentials in the environment"
        if access:
            self._if_refused = "Say how this bucket is reached with the input's key `s3`"
        elif self.anon:
            self._if_refused = "The request was unsigned: set AWS credentials in the environment"
            self._if_refused += ", and no AWS_NO_SIGN_REQUEST"

    async def _patiently(self, bucket: str, request: Callable[[], Awaitable[Any]]) -> Any:
        """Make a request, again and again while the server is away."""
        deadline, pause = None, 0.05
        while True:
            try:
                return await request()
            except (OSError, ValueError, exceptions.BotoCoreError, *NO_ANSWER) as error:
                failure = _plain_error(error, self._if_refused)
            if not isinstance(failure, ConnectionError):
                raise failure
            wait = float(os.environ.get("LSM_STORE_WAIT", WAIT_SECONDS))
            deadline = deadline or time.monotonic() + wait
            if time.monotonic() >= deadline:
                raise StoreUnavailableError(
                    f"The bucket s3://{bucket} has been away for {wait:g} s: {failure}. "
                    f"Check the server and {self._keys_to_check}, then run again."
                )
            if pause == LONGEST_PAUSE:
                _tell_of_waiting(bucket, wait, time.monotonic() // wait)
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def _call_s3(self, method: str, *extra: Any, **request: Any) -> Any:
        call = partial(super()._call_s3, method, *extra, **request)
        answer = await self._patiently(request.get("Bucket", ""), call)
        # s3fs passes over the keys that a server would not delete.
        if refused := answer.get("Errors"):
            said = f"the server answers {refused[0]['Code']} for {refused[0]['Key']}"
            raise PermissionError(errno.EACCES, said)
        return answer

    async def _cat_file(self, path: str, *args: Any, **options: Any) -> bytes:
        """Read an object, whose body may break off after its request has succeeded."""
        read = partial(super()._cat_file, path, *args, **options)
        return await self._patiently(self.split_path(path)[0], read)

    def split_path(self, path: str) -> tuple[str, str, str | None]:
        """Split a path, following the `.` and `..` by which a VRT names its sources."""
        bucket, key, version = super().split_path(path)
        relative = not {".", ".."}.isdisjoint(key.split("/"))
        return bucket, posixpath.normpath(key) if relative else key, version

    async def _size(self, path: str) -> int:
        """An object's size by one request, where s3fs would go on to look for a folder."""
        bucket, key, _ = self.split_path(path)
        if not key:
            raise FileNotFoundError(errno.ENOENT, "a bucket is not an object", path)
        return (await self._call_s3("head_object", Bucket=bucket, Key=key))["ContentLength"]

    async def _isfile(self, path: str) -> bool:
        """Whether an object is there. fsspec would take any failure for its absence."""
        try:
            await self._size(path)
        except FileNotFoundError:
            return False
        return True

    async def _ls(self, path: str, detail: bool = False, **_: Any) -> list[Any]:
        """List a folder, less the empty object of its own name by which a console makes it."""
        path = self._strip_protocol(path)
        found = [each for each in await self._lsdir(path) if each["name"].rstrip("/") != path]
        return found if detail else sorted(each["name"] for each in found)

    async def _rm(self, path: str, recursive: bool = False, **_: Any) -> None:
        """Delete an object or a folder, whose name is never taken for a glob."""
        paths = await self._find(path) if recursive else [path]
        for start in range(0, len(paths), KEYS_A_DELETE):
            await self._bulk_delete(paths[start : start + KEYS_A_DELETE])


def _plain_error(error: Exception, if_refused: str) -> Exception:
    """A ConnectionError where asking again may help. A server's own text may quote a signature."""
    if isinstance(error, NO_ANSWER) and not isinstance(error, exceptions.SSLError):
        return ConnectionError("no answer")
    # botocore raises a plain ValueError for an endpoint that is no URL.
    if isinstance(error, exceptions.BotoCoreError | ValueError):
        return PermissionError(errno.EACCES, " ".join(str(error).split()))
    if not isinstance(error.__cause__, exceptions.ClientError):
        return error
    status = error.__cause__.response["ResponseMetadata"]["HTTPStatusCode"]
    code = error.__cause__.response["Error"].get("Code") or ""
    said = f"the server answers {status} {code.removeprefix(str(status))}".strip()
    if status == 507 or "Quota" in code:
        return OSError(errno.ENOSPC, f"it is full ({said})")
    if (status >= 500 and status != 501) or status in (408, 409, 429) or code == "RequestTimeout":
        return ConnectionError(said)
    if status == 404:
        return FileNotFoundError(errno.ENOENT, said)
    if status == 412:
        return FileExistsError(errno.EEXIST, said)
    return PermissionError(errno.EACCES, f"{said}. {if_refused}")


@lru_cache(maxsize=1)
def _tell_of_waiting(bucket: str, wait: float, period: float) -> None:
    """Log a warning once in a period, however many requests are waiting."""
    logging.getLogger(__name__).warning("s3://%s is away. Waiting up to %g s.", bucket, wait)
