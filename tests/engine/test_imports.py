import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib import import_module

import pytest

from lsm_cloud.engine.imports import one_import_at_a_time

# Either may be imported first by one thread. Each waits a while for the other to start.
FIRST = "import meeting\nmeeting.meet()\nfrom circle_b import late\nlate()\n"
SECOND = "import meeting\nmeeting.meet()\ndef late(): pass\nimport circle_a\n"
MEETING = """
import contextlib, threading
both = threading.Barrier(2, timeout=0.5)
def meet():
    with contextlib.suppress(threading.BrokenBarrierError):
        both.wait()
    met.append(not both.broken)
met = []
"""


@pytest.mark.parametrize(
    ("guard", "together"), [(nullcontext, True), (one_import_at_a_time, False)]
)
def test_two_threads_take_turns_to_import(tmp_path, monkeypatch, guard, together):
    for name, text in {"circle_a": FIRST, "circle_b": SECOND, "meeting": MEETING}.items():
        (tmp_path / f"{name}.py").write_text(text)
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    meeting = import_module("meeting")
    with guard(), ThreadPoolExecutor(2) as pool:
        for name in ("circle_a", "circle_b"):
            pool.submit(__import__, name)
    assert meeting.met == [together, together]
