"""The sample of mapped tracks that calibrates runout."""

import numpy as np
import pytest
import shapely

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.settings import FeatureInput, InventoryInput
from lsm_cloud.io.vectors import gis_files
from lsm_cloud.runout.calibration import MOST_TRACKS
from lsm_cloud.runout.reading import read_tracks
from tests.inputs.files import NORTH, WEST, write_shapes

GRID = Grid("EPSG:32633", 10.0, WEST, NORTH, Window(0, 0, 400, 400), 128)


def squares(count, side=50):
    """Rows of forty, 100 m apart."""
    rows, cols = np.divmod(np.arange(count), 40)
    west, north = WEST + 100 * cols, NORTH - 100 * rows
    return list(shapely.box(west, north - side, west + side, north))


def sampled(path, shapes):
    tracks, count = read_tracks(FeatureInput(path=write_shapes(path, shapes)), GRID)
    assert count == len(shapes)
    return [track.bounds for track in tracks]


def test_neither_order_nor_copies_nor_batches_change_the_sample(tmp_path, monkeypatch):
    expected = sampled(tmp_path / "a.gpkg", shapes := squares(1200))
    assert len(set(expected)) == MOST_TRACKS
    monkeypatch.setattr(gis_files, "BATCH", 250)
    assert sampled(tmp_path / "b.gpkg", shapes[::-1] + shapes[:300] + squares(99, 5)) == expected


def test_one_more_landslide_changes_at_most_one_track(tmp_path):
    before, after = (sampled(tmp_path / f"{n}.gpkg", squares(n)) for n in (1200, 1201))
    assert len(set(after) - set(before)) <= 1


def test_the_sample_favours_no_part_of_the_area(tmp_path):
    west, _, _, north = np.array(sampled(tmp_path / "a.gpkg", squares(1600))).T
    quarters = np.bincount(2 * (west >= WEST + 2000) + (north <= NORTH - 2000))
    # Three standard deviations of the hypergeometric distribution.
    assert quarters == pytest.approx(MOST_TRACKS / 4, abs=22.5)


def test_stable_sites_are_no_tracks_in_any_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(gis_files, "BATCH", 3)
    shapes, labels = squares(10), [1, 0, 0, 0, 0, 0, 0, 1, 1, 0]
    path = write_shapes(tmp_path / "a.gpkg", shapes, slid=labels)
    tracks, count = read_tracks(InventoryInput(path=path, label="slid"), GRID)
    assert (count, [t.bounds for t in tracks]) == (3, [shapes[i].bounds for i in (0, 7, 8)])
