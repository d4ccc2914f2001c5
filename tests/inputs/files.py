"""Write the small files that the tests of inputs read."""

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import Geod, Transformer

UTM = "EPSG:32633"
WEST, NORTH = 500_000.0, 5_000_000.0
TEN_METRES = Affine(10, 0, WEST, 0, -10, NORTH)
SECOND = 1 / 3600
ROUGH = np.random.default_rng(0).uniform(400, 900, (90, 120)).astype("float32")
DEGREES = Affine(SECOND, 0, 13.2, 0, -SECOND, 46.3)


def write_raster(path, values, transform=TEN_METRES, crs=UTM, driver="GTiff", edit=None, **profile):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, bands.dtype, **profile
    ) as file:
        file.write(bands)
        for name, value in (edit or {}).items():
            setattr(file, name, value)
    return str(path)


def write_vrt(path, source, change=""):
    """A bare VRT of a source's first 4 x 5 cells."""
    relative = int(not source.startswith("/"))
    path.write_text(
        f'<VRTDataset rasterXSize="5" rasterYSize="4"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{WEST},10,0,{NORTH},0,-10</GeoTransform>"
        '<VRTRasterBand dataType="Float32" band="1"><ComplexSource>'
        f'<SourceFilename relativeToVRT="{relative}">{source}</SourceFilename>'
        f"{change}</ComplexSource></VRTRasterBand></VRTDataset>"
    )
    return str(path)


def write_shapes(path, shapes, crs=UTM, to=None, layer=None, **fields):
    table = geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=crs)
    table = table.to_crs(to) if to else table
    if str(path).endswith(".parquet"):
        table.to_parquet(path)
    else:
        table.to_file(path, layer=layer, driver="KML" if str(path).endswith(".kml") else None)
    return str(path)


def cells(row, col, height, width):
    """The outline of these cells of the `dem` fixture."""
    return shapely.box(
        WEST + 10 * col, NORTH - 10 * (row + height), WEST + 10 * (col + width), NORTH - 10 * row
    )


def centre(row, col):
    return shapely.Point(WEST + 10 * col + 5, NORTH - 10 * row - 5)


def whole(raster):
    return raster.read(raster.grid.extent)


def gradient(ground):
    down, across = np.gradient(whole(ground.dem).astype(float), ground.grid.resolution)
    return np.hypot(down, across)


def places(inputs):
    return [tuple(cell) for cell in inputs.inventory.sites()[["row", "col"]].to_numpy().tolist()]


def dropped(job):
    return dict(job.tables["dropped"].read_table("dropped")[["reason", "count"]].to_numpy())


def cone(crs, transform, shape, lon, lat, slope=0.3):
    """Heights that rise by `slope` for each metre of ground away from a place."""
    rows, cols = np.indices(shape) + 0.5
    a, b, c, d, e, f = transform[:6]
    x, y = a * cols + b * rows + c, d * cols + e * rows + f
    there = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    away = Geod(ellps="WGS84").inv(np.full(shape, lon), np.full(shape, lat), *there)[2]
    return (100 + slope * away).astype("float32")


def write_mosaic(path, sources):
    """A mosaic of rasters the size of ROUGH, given with the column at which each starts."""
    parts = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="{int(source[0] != "/")}">{source}'
        '</SourceFilename><SrcRect xOff="0" yOff="0" xSize="120" ySize="90"/>'
        f'<DstRect xOff="{col}" yOff="0" xSize="120" ySize="90"/></SimpleSource>'
        for source, col in sources.items()
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{max(sources.values()) + 120}" rasterYSize="90"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{WEST}, 10, 0, {NORTH}, 0, -10</GeoTransform>"
        f'<VRTRasterBand dataType="Float32" band="1">{parts}</VRTRasterBand></VRTDataset>'
    )
    return str(path)
