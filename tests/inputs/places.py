"""Put a folder's files where an input may be kept: on a disk, in a bucket or on the web."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import fsspec
from fsspec.implementations.memory import MemoryFileSystem


class Unlisted(MemoryFileSystem):
    """As S3 is to one who may only read: no listing, and a missing key is forbidden."""

    protocol = "unlisted"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("unlisted://"))

    def ls(self, path, *_, **__):
        raise PermissionError("Access Denied")

    def info(self, path, **options):
        if self._strip_protocol(path) not in self.store:
            raise PermissionError("Forbidden")
        return super().info(path, **options)


fsspec.register_implementation("unlisted", Unlisted, clobber=True)


def uploaded(folder, protocol="memory"):
    """The URL of a bucket that holds the folder's files."""
    for file in filter(Path.is_file, folder.rglob("*")):
        fsspec.filesystem("memory").pipe(str(file), file.read_bytes())
    return f"{protocol}://{folder}"


@contextmanager
def serving(folder, program="server.py"):
    command = [sys.executable, Path(__file__).with_name(program), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.terminate()
