"""The options that `call`, `scan`, `classify` and `tensorize` have in common."""

import re

import click

from somacall.cli import options
from somacall.cli.options import FILE, FOLDER, PLATFORM, together
from somacall.scan.settings import ScanSettings

_COUNT = click.IntRange(min=1)


def _shard(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("write it as 2/8, counting from 1.")
    return int(parts[1]), int(parts[2])


primers = click.option("--primers", type=FILE, help="BED of an amplicon assay's primers, to trim off the reads.")
alignments = together(
    options.files("--tumor", required=True, help="The tumor's indexed BAM or CRAM; once for each lane."),
    options.files("--normal", help="The matched normal's."),
    options.files("--tumor-index", help="Its index, if that does not lie beside it; once for each lane."),
    options.files("--normal-index", help="Likewise."),
    options.fasta,
)
targeting = together(
    click.option("--platform", type=PLATFORM, help="[default: read from the data]"),
    click.option("--assay", type=options.ASSAY, help="[default: read from the data]"),
    click.option("--intervals", type=FILE, help="BED of the targets."),
    primers,
    click.option("--region", help="One contig or part of one, as chr20:1000-2000."),
    click.option("--min-depth", type=_COUNT, default=ScanSettings.min_depth, help="Of a candidate."),
    click.option("--min-alt", type=_COUNT, default=ScanSettings.min_alt, help="Molecules with its allele."),
    click.option("--min-fraction", type=click.FloatRange(0, 1), help="[default: 0.05; panels and amplicons 0.005]"),
    click.option("--min-mapq", type=click.IntRange(0, 255), default=ScanSettings.min_mapq, help="Of a read."),
)
reading = together(
    alignments,
    click.option("--sample", help="The tumor's name in the results.  [default: its read groups' SM]"),
    click.option("--normal-sample", help="The normal's name, likewise."),
    options.files("--germline-resource", help="VCF of population alleles, such as gnomAD; once for each file."),
    targeting,
)
forcing = together(
    click.option("--hotspots", type=FILE, help="Known drivers besides the built-in ones: VCF, MAF or table."),
    click.option("--genotype", type=FILE, help="VCF of sites to report whatever they show."),
    click.option("--genotype-only", is_flag=True, help="Report those sites and discover nothing."),
)
shard = click.option("--shard", default="1/1", callback=_shard, help="Do this part of the work, as 2/8.")
model = click.option("--model", type=FOLDER, help="A model bundle.  [default: the platform's shipped one]")
deciding = together(
    click.option("--pon", type=FILE, multiple=True, help="Panel of normals, matched by allele."),
    click.option("--pon-positions", type=FILE, multiple=True, help="Panel of normals, matched by position."),
    click.option("--no-germline-resource", is_flag=True, help="Call a lone tumor with no resource at all."),
    click.option("--allow-mismatch", is_flag=True, help="Call a pair that seems two people's or swapped; QC fails."),
    click.option("--sex", type=options.SEX, help="[default: inferred]"),
    click.option("--purity", type=click.FloatRange(0, 1, min_open=True), help="A pathologist's value, as 0.6."),
    click.option("--min-qual", type=click.FloatRange(0, 60), help="LowQual's limit.  [default: the model's]"),
    click.option("--self-calibration/--no-self-calibration", default=True, help="Learn the sample's errors."),
    click.option("--annotation", type=FILE, help=options.ANNOTATION_HELP),
    options.transcripts,
    click.option("--context-model", type=FOLDER, help="From `blindspots fit`: sharpens the detection power."),
    click.option("--track", multiple=True, metavar="NAME=FILE", callback=options.named_files, help="Of that model."),
)
