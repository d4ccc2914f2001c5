"""The commands and their arguments. What each does is in a module that `work` loads."""

from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from lsm_cloud.cli import work
from lsm_cloud.errors import InputError

app = typer.Typer(
    help="Landslide susceptibility maps, honestly validated, at any size.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Workers = Annotated[
    int | None,
    typer.Option(min=1, max=1024, metavar="N", help="Local workers; by default one a core."),
]
Published = Annotated[str, typer.Argument(metavar="STUDY", help="A study's file, or its store.")]


def _require_one_cluster(workers: int | None, scheduler: str | None) -> None:
    if workers and scheduler:
        raise InputError("`--workers` sizes a local cluster, so it cannot go with `--scheduler`.")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lsm_cloud {metadata.version('lsm_cloud')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier demo's.")
    ] = Path("out/demo"),
    workers: Workers = None,
) -> None:
    """Generate a study, run it, and print where the report is."""
    work.demonstrating.run_demo(folder, workers)


@app.command()
def init(
    dem: Annotated[
        str, typer.Argument(metavar="DEM", help="A raster of heights: a file, glob or URL.")
    ],
    inventory: Annotated[
        str,
        typer.Argument(metavar="INVENTORY", help="The landslides: points, polygons or a table."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "study.yaml"
    ),
    crs: Annotated[
        str | None, typer.Option(help="The inventory's CRS, such as EPSG:32717, if it has none.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="The field that tells landslides from stable sites.")
    ] = None,
) -> None:
    """Write a commented study.yaml that runs as it is."""
    work.starter.write_starter(output, dem, inventory, crs, label)


@app.command()
def check(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study's file.")],
    workers: Workers = None,
) -> None:
    """List the inputs, their problems, and what a run needs."""
    work.checking.print_check(study, workers)


@app.command()
def run(
    studies: Annotated[
        list[Path], typer.Argument(metavar="STUDY", help="One or more studies' files.")
    ],
    until: Annotated[
        str | None,
        typer.Option(
            metavar="STAGE",
            help="Stop after inputs, factors, deformation, screening, models, maps or report, "
            "and publish nothing.",
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this dask scheduler's cluster.")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each study's outcome here, as JSON.")
    ] = None,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept",
            help="Publish an update that has lost area, landslides, radar or skill.",
        ),
    ] = False,
) -> None:
    """Do whatever is out of date, and publish a version."""
    _require_one_cluster(workers, scheduler)
    work.running.run_studies(studies, until, workers, scheduler, summary, accept)


@app.command()
def status(study: Published) -> None:
    """List the published versions."""
    work.listings.print_status(study)


@app.command()
def export(
    study: Published,
    what: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="WHAT",
            help="Names of maps or factors, or the groups maps, factors, motion, vectors, tables, "
            "figures, report, web and sheet. The default is all but factors, web and sheet.",
        ),
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The default is a new folder in export/.")
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this region or district, or a file of polygons."),
    ] = None,
    version: Annotated[int | None, typer.Option(help="The default is the newest.")] = None,
    paper: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="The sheet's: A4 to A0, Letter or Tabloid; by default A3."
        ),
    ] = None,
    scale: Annotated[
        int | None,
        typer.Option(metavar="N", help="The sheet's, as 1:N. By default the map fills one page."),
    ] = None,
) -> None:
    """Write files for a GIS, a spreadsheet and print."""
    work.exporting.print_export(study, what or (), to, region, version, paper, scale)


# A longitude such as -73.5 looks like an option.
@app.command(context_settings={"ignore_unknown_options": True})
def query(
    study: Published,
    where: Annotated[
        list[str],
        typer.Argument(metavar="FILE | LON LAT", help="Points, lines or polygons; or one place."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .xlsx, .gpkg or .parquet file to write."),
    ] = None,
    stretch: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="Cut lines to this length, and rank them."),
    ] = None,
    rank: Annotated[bool, typer.Option("--rank", help="Rank the features: 1 is worst.")] = False,
    crs: Annotated[str | None, typer.Option(help="The features' CRS, such as EPSG:32717.")] = None,
    layer: Annotated[str | None, typer.Option(help="Which layer or sheet of the file.")] = None,
    x: Annotated[str | None, typer.Option(help="A table's column of longitudes or x.")] = None,
    y: Annotated[str | None, typer.Option(help="A table's column of latitudes or y.")] = None,
    swap_xy: Annotated[bool, typer.Option("--swap-xy", help="The file has y before x.")] = False,
    encoding: Annotated[str | None, typer.Option(help="The file's, if it is not UTF-8.")] = None,
    version: Annotated[int | None, typer.Option(help="The default is the newest.")] = None,
) -> None:
    """Look up the maps at points, along lines or in polygons."""
    options = {"stretch": stretch, "rank": rank, "layer": layer, "x": x, "y": y, "swap_xy": swap_xy}
    if (place := work.locating.place_in(where)) and not (output or any(options.values())):
        work.locating.print_place(study, version, *place, crs)
    else:
        work.querying.print_query(
            study, version, place or where[0], output, crs=crs, encoding=encoding, **options
        )


@app.command()
def serve(
    study: Published,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, typer.Option(help="Any other address lets others see the map, with no password.")
    ] = "127.0.0.1",
    version: Annotated[int | None, typer.Option(help="The default is the newest.")] = None,
) -> None:
    """Show the map at full resolution in a browser."""
    work.serving.serve_study(study, host, port, version)


@app.command()
def trace(
    study: Published,
    features: Annotated[str, typer.Argument(metavar="FILE", help="Houses, roads or parcels.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GeoPackage to write.")] = Path(
        "sources.gpkg"
    ),
    crs: Annotated[str | None, typer.Option(help="The features' CRS, such as EPSG:32717.")] = None,
    layer: Annotated[str | None, typer.Option(help="Which layer or sheet of the file.")] = None,
    version: Annotated[int | None, typer.Option(help="The default is the newest.")] = None,
) -> None:
    """Outline the slopes whose landslides can reach each feature."""
    work.tracing.write_trace(study, version, features, output, crs=crs, layer=layer)


@app.command()
def diff(
    study: Published,
    old: Annotated[
        str | None,
        typer.Argument(
            metavar="OLD",
            help="A version, by default the one before NEW; or a second study, such as a scenario.",
        ),
    ] = None,
    new: Annotated[int | None, typer.Argument(metavar="NEW", help="By default the newest.")] = None,
    workers: Workers = None,
) -> None:
    """Compare two versions or two studies, and say why they differ."""
    work.comparing.print_diff(study, old, new, workers)


@app.command()
def prune(
    study: Published,
    keep: Annotated[
        int | None, typer.Option(min=1, help="Keep only this many versions. The default is all.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete what no kept version or running job uses."""
    work.listings.print_pruning(study, keep, dry_run)


@app.command()
def verify(
    study: Published,
    repair: Annotated[
        bool, typer.Option("--repair", help="Make the damaged parts again from the inputs.")
    ] = False,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Repair on this dask scheduler's cluster.")
    ] = None,
) -> None:
    """Check every stored byte, and name any damage."""
    _require_one_cluster(workers, scheduler)
    work.verifying.verify_study(study, repair, workers, scheduler)


@app.command()
def factors() -> None:
    """List the factors derived from a DEM, and their named sets."""
    work.listings.print_factors()
