import tempfile

import numpy as np
import pytest

from lsm_cloud.geo.grid import Window
from lsm_cloud.io import spool
from lsm_cloud.io.files import NoRoomError

NORTH, SOUTH = Window(-8, 16, 8, 8), Window(0, 0, 8, 8)


@pytest.mark.parametrize("held", [1, 1 << 20])
def test_each_tile_gets_its_rows_in_the_order_in_which_they_came(monkeypatch, held):
    monkeypatch.setattr(spool, "MOST_HELD", held)
    rows = spool.Spool()
    for tile, numbers in ((SOUTH, [5, 1]), (NORTH, [7]), (SOUTH, [3])):
        rows.add([(tile, [np.array(numbers), np.array(numbers) / 2])])
    found = [(tile, [column.tolist() for column in columns]) for tile, columns in rows]
    assert found == [(NORTH, [[7], [3.5]]), (SOUTH, [[5, 1, 3], [2.5, 0.5, 1.5]])]


def test_a_temporary_folder_that_takes_nothing_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "MOST_HELD", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(NoRoomError, match=r"gone.*TMPDIR"):
        spool.Spool().add([(SOUTH, [np.arange(9)])])
