"""`map`: a raster of counts as a chemical map."""

from pathlib import Path

import click

from fewsense import _core, _native, maps
from fewsense.cli import options, terminal
from fewsense.io.files import blamed_on
from fewsense.io.names import listed


@click.command()
@options.design_argument
@click.argument("raster", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    "outputs",
    type=options.output_file,
    multiple=True,
    required=True,
    help="A picture (.png, .svg or .pdf), or the numbers as a .tif stack. It may be repeated.",
)
def map(design_file: str, raster: Path, outputs: tuple[Path, ...]) -> None:
    """Decode each pixel of a RASTER of counts, for a design of spectra.

    It is a .npy array of height x width x masks, or a TIFF stack with a page for each mask.
    """
    for output in outputs:
        endings = maps.PICTURE_ENDINGS + maps.TIFF_ENDINGS
        options.check_output(output, design_file, raster, endings=endings)
    design, counts = _core.load_design(design_file), maps.read_raster(raster)
    with blamed_on(raster), _native.running() as context:
        found = maps.decode_map(design, counts, context)
    for output in outputs:
        found.save(output)
    height, width = found.recognised.shape
    terminal.say(
        f"Wrote {listed(outputs)}: {height} x {width} pixels, of which "
        f"{1 - found.recognised.mean():.1%} fit no reference."
    )
