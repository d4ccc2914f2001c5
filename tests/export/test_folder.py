import json

import geopandas as gpd
import pyogrio
import pytest
import rasterio
import shapely

from lsm_cloud import InputError


def test_a_repeated_export_keeps_what_the_user_has_added_or_edited(full, tmp_path):
    folder = full.export("zone", "vectors", to=tmp_path)
    own = gpd.GeoSeries([shapely.Point(491_000, 5_149_000)], crs=32633)
    own.to_file(folder / "vectors.gpkg", layer="field_notes")
    (folder / "maps/zone.qml").write_text("my colours")
    item = json.loads((folder / "item.json").read_text()) | {"collection": "our maps"}
    (folder / "item.json").write_text(json.dumps(item))
    tif = (folder / "maps/zone.tif").read_bytes()
    (folder / "maps/zone.tif").unlink()

    with pytest.warns(UserWarning, match=r"left as they are: maps/zone\.qml, vectors\.gpkg\."):
        full.export("zone", "vectors", to=tmp_path)
    assert "field_notes" in pyogrio.list_layers(folder / "vectors.gpkg")[:, 0]
    assert (folder / "maps/zone.qml").read_text() == "my colours"
    assert json.loads((folder / "item.json").read_text())["collection"] == "our maps"
    assert (folder / "maps/zone.tif").read_bytes() == tif


def test_two_unnamed_studies_are_exported_apart(small, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small |= {"screening": False, "map": {"trust": False}}
    first, second = (run(small, store=f"{seed}/store", seed=seed) for seed in (0, 1))
    folders = [str(study.export("zone")) for study in (first, second, first, second)]
    assert folders == ["export/store-v1", "export/store-v1-2"] * 2
    with pytest.raises(InputError, match="not from an export of this map"):
        second.export("zone", to=folders[0])


def test_two_regions_of_one_name_are_exported_apart(full, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = set()
    for west in (490_000, 492_000):
        plot = shapely.box(west, 5_147_000, west + 500, 5_147_500)
        gpd.GeoSeries([plot], crs=32633).to_file("plot.gpkg")
        folders.add(full.export("zone", region="plot.gpkg"))
    assert len(folders) == 2


def test_a_site_grid_is_mapped_and_exported(small, run, generated, tmp_path):
    with rasterio.open(generated / "dem.tif") as dem:
        profile, heights = dem.profile | {"crs": 'LOCAL_CS["mine",UNIT["metre",1]]'}, dem.read()
    with rasterio.open(tmp_path / "dem.tif", "w", **profile) as file:
        file.write(heights)
    landslides = gpd.read_file(generated / "landslides.gpkg")
    landslides.set_crs(profile["crs"], allow_override=True).to_file(tmp_path / "slides.gpkg")
    inputs = {"dem": str(tmp_path / "dem.tif"), "inventory": str(tmp_path / "slides.gpkg")}
    study = run(small | inputs, layers={}, screening=False)
    folder = study.export("zone", "vectors", to=tmp_path / "out")
    assert json.loads((folder / "item.json").read_text())["geometry"] is None
    assert gpd.read_file(folder / "vectors.gpkg", layer="zones").area.sum() == 4000**2


def test_layers_whose_names_would_make_one_file_each_get_their_own(small, run, generated, tmp_path):
    rain = {"path": str(generated / "rainfall.tif"), "kind": "continuous"}
    layers = {"land use": rain, "land_use": small["layers"]["lithology"]}
    folder = run(small, layers=layers, screening=False).export("factors", to=tmp_path / "export")
    for name, kind in (("land_use", "uint"), ("land_use-2", "float")):
        with rasterio.open(folder / f"factors/{name}.tif") as file:
            assert file.dtypes[0].startswith(kind)
