"""Options that several commands share."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from somacall.presets import ASSAYS, PLATFORMS

S = TypeVar("S")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
ASSAY = click.Choice(list(ASSAYS), case_sensitive=False)
SEX = click.Choice(["XX", "XY"], case_sensitive=False)
PLATFORM = click.Choice(list(PLATFORMS), case_sensitive=False)

outdir = click.option(
    "--outdir", type=click.Path(file_okay=False, path_type=Path), default=".", help="Where results go."
)
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=lambda: len(os.sched_getaffinity(0)),
    show_default="all cores",
    help="Cores to use.",
)
fasta = click.option("--fasta", type=FILE, required=True, help="Reference FASTA, plain or bgzipped.")
ANNOTATION_HELP = "Genes as GFF3, GTF or a UCSC table, to name the changed genes and proteins."
transcripts = click.option("--transcripts", type=FILE, help="The lab's own, one a line.  [default: MANE Select]")
seed = click.option("--seed", type=click.IntRange(min=0), default=1, help="The same seed gives the same output.")


def together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def files(*names: str, **settings: Any) -> Callable[[Any], Any]:
    """An option that may be repeated. Its value is None, one path, or a tuple of several."""

    def unpacked(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> Path | tuple[Path, ...] | None:
        return paths if paths[1:] else next(iter(paths), None)

    return click.option(*names, type=FILE, multiple=True, callback=unpacked, **settings)


def settings_from(kind: type[S], given: Mapping[str, Any]) -> S:
    """A dataclass of settings, from the options that are named after its fields."""
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if name in names})


def named_files(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, Path]:
    """Parse NAME=FILE values; a bare FILE is named after itself, or its path if that name is taken."""
    files: dict[str, Path] = {}
    for value in values:
        name, _, file = value.partition("=")
        if not file or Path(value).is_file():
            name, file = Path(value).name.removesuffix(".gz").rsplit(".", 1)[0], value
            name = value if name in files else name
        if not name or name in files:
            raise click.BadParameter(f"{value} needs a name of its own: write NAME=FILE", context, option)
        files[name] = Path(FILE.convert(file, option, context))
    return files
