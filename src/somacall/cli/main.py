"""The `somacall` command. A command's module is imported only when it is chosen, so help is instant."""

import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections import Counter

import click

from somacall import __version__
from somacall.errors import SomacallError

COMMANDS = {
    "call": "Call somatic variants from a tumor, with or without its normal.",
    "scan": "Read the alignments once and write evidence tables.",
    "classify": "Turn evidence tables into a VCF.",
    "annotate": "Name the genes and proteins that any caller's VCF changes.",
    "purity": "Estimate purity, ploidy and copy number.",
    "pon": "Build a panel of normals.",
    "check": "Report every mistake in a samplesheet.",
    "explain": "Show why a position was or was not called.",
    "report": "Make one MultiQC report from output folders.",
    "compare": "Score calls against a truth set.",
    "validate": "Measure an assay's sensitivity and false calls.",
    "blindspots": "Model what an assay would miss.",
    "refilter": "Filter a cohort's existing tumor-only calls.",
    "simulate": "Simulate a tumor and its matched normal.",
    "synthesize": "Make a tumor with known variants from real reads.",
    "tensorize": "Write training examples from reads and truth.",
    "train": "Fit or fine-tune a model bundle.",
    "forest": "Fit a bundle's random forest to validated calls.",
    "label": "Combine several callers' VCFs into weak labels.",
    "manifest": "Record a pipeline run, with checksums.",
    "warm": "Compile the kernels, ahead of a read-only installation.",
}
EXTRAS = {"torch": "train", "onnx": "train", "captum": "train", "interpret": "blindspots", "multiqc": "report"}


def _refuse_repeats(parent: click.Context, command: click.Command, arguments: list[str]) -> None:
    """click would keep an option's last value, and drop the others without a word."""
    context = click.Context(command, parent, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and not (option.multiple or option.is_eager):
            names = " or ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{names} is given {times} times, but takes one value. Give it once.")
    if isinstance(command, click.Group) and rest and (chosen := command.get_command(context, rest[0])):
        _refuse_repeats(context, chosen, rest[1:])


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _refuse_repeats(ctx, self, args)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"somacall.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="somacall %(version)s")
def somacall() -> None:
    """Somatic small-variant calling for Nanopore, HiFi and Illumina reads.

    Set SOMACALL_DEBUG=1 to see tracebacks and htslib's own messages.
    """


def _describe(error: Exception) -> str | None:
    if isinstance(error, SomacallError):
        return str(error)
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
        return f"this command needs {error.name}. In a clone, run: pip install '.[{EXTRAS[error.name]}]'"
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free space."
    return None


def main() -> None:
    # Work is spread over processes; idle BLAS threads would only burn CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and kernels make many lasting objects. Walking them again and again is a fifth of start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="somacall: warning: %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that partial files are removed
    try:
        sys.exit(somacall.main(prog_name="somacall", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        message = _describe(error)
        if message is None or os.environ.get("SOMACALL_DEBUG"):
            raise
        click.echo(f"somacall: error: {message}", err=True)
        sys.exit(getattr(error, "exit_code", 1))
