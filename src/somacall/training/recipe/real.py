"""Examples from real reads: a person's own alleles made rare, and the library's own errors.

The regions leave out all that the benchmarks hold out.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.formats.intervals import Intervals, parse_region, read_bed, write_bed
from somacall.formats.reference import Reference
from somacall.presets import PLATFORMS
from somacall.scan.settings import ScanSettings
from somacall.simulation.counted_germline import count_germline
from somacall.simulation.settings import Synthesis
from somacall.simulation.synthesize import synthesize
from somacall.simulation.thinning import thin
from somacall.simulation.truth import write_variants
from somacall.training.recipe.complex_variants import draw_complex, further_deletions
from somacall.training.recipe.libraries import FIXED_FOLDS, Library, read_libraries
from somacall.training.recipe.simulated import GERMLINE, PRIOR_PER_MB
from somacall.training.tensorize import Labels, Share

_GRCH37, _GRCH38 = "reference/GRCh37.20_21.fa.gz", "reference/GRCh38.partial.fa.gz"
_DEEPVARIANT = "DeepVariant test data"
# Reads outside the libraries: file, FASTA, region, depth, person and source.
_READS = (
    ("illumina/NA12878.deep.cram", _GRCH37, "20:10101001-10250000", 74, "NA12878", "htsjdk test data"),
    ("hifi/HG002.chr20.bam", _GRCH38, "chr20:8990001-9059000", 42, "HG002", _DEEPVARIANT),
    ("hifi/HG003.chr20.bam", _GRCH38, "chr20:8990001-9059000", 33, "HG003", _DEEPVARIANT),
    ("hifi/HG002.chr11.bam", _GRCH38, "chr11:1250001-1430000", 32, "HG002", "longcallD test data"),
    ("ont/HG002.chr20.bam", _GRCH38, "chr20:5018001-5064000", 39, "HG002", _DEEPVARIANT),
    ("ont/unnamed.chr4.bam", "reads/ont/unnamed.chr4.fa.gz", "chr4:140530001-140600000", 28, "igv.js", "test data"),
)
# A real Mb weighs as much as so many simulated ones, and half that in a hard region, of which genomes have less.
_WEIGHTS = {"illumina": 200, "hifi": 30, "ont": 30}
_WRITTEN_SHARES = {"complex": 0.15, "unstable": 0.05}  # of the true examples' weight
_DOUBTFUL = (0.2, 0.35)


def sources(data: Path, work: Path) -> list[Library]:
    found = [library for library in read_libraries(data) if library.trainable]
    for reads, fasta, region, depth, person, origin in _READS:
        name, where = reads.replace("/", "-"), parse_region(region, Reference(data / fasta).lengths)
        regions = work / "sources" / name / "regions.bed"
        regions.parent.mkdir(parents=True, exist_ok=True)
        write_bed(regions, where)
        found.append(
            Library(
                name, data / "reads" / reads, None, data / fasta, regions, reads.split("/")[0], "wgs", person,
                hard=False, tumor=False, credit=f"{person}, {origin}, {region}", kb=where.size / 1000, depth=depth,
                consensus=False, fold=FIXED_FOLDS.get(person, 0),
            )
        )  # fmt: skip
    return found


def prepare(source: Library, work: Path) -> None:
    """Count the source's germline. Long reads' homopolymer errors are counted too, so `sure` lacks doubtful indels."""
    folder = work / "sources" / source.name
    folder.mkdir(parents=True, exist_ok=True)
    counted = count_germline(source.thinning())
    counted.to_parquet(folder / "germline.parquet")
    slips = (counted["repeat"] >= 4) & PLATFORMS[source.platform].long_reads
    sure = ~slips | counted["heterozygous"] | (counted["alt_count"] >= 0.75 * counted["depth"])
    write_variants(folder / "sure.vcf.gz", counted[sure], Reference(source.fasta).lengths, [])
    write_variants(folder / "resource.vcf.gz", counted, Reference(source.fasta).lengths, [])


def _labels(source: Library, work: Path, folder: Path, method: str, true: int, share: float) -> Labels:
    """`share` is this sample's of its source's weight."""
    weight = share * _WEIGHTS[source.platform] / (1 + source.hard)
    somatic = Share(weight=weight * PRIOR_PER_MB * read_bed(source.regions).size / 1e6 / max(true, 1))
    return Labels(
        folder / "truth.vcf.gz", (work / "sources" / source.name / "sure.vcf.gz",), cancer_type=method,
        credit=f"Real reads, model-labelled by counting: {source.credit}", somatic_share=somatic,
        germline_share=Share(GERMLINE.kept, weight * GERMLINE.weight), artifact_share=Share(weight=weight),
        doubtful=_DOUBTFUL,
    )  # fmt: skip


def _scan(source: Library, folder: Path, resource: Path, seed: int) -> ScanSettings:
    normal = folder / "normal.bam"
    return ScanSettings(
        folder / "tumor.bam", source.fasta, normal if normal.exists() else None, platform=source.platform,
        assay=source.assay, intervals=source.regions, germline_resource=resource, sample=f"{source.name}.{seed}",
    )  # fmt: skip


def thinned_sample(source: Library, work: Path, seed: int, seeds: int, folder: Path) -> tuple[ScanSettings, Labels]:
    rng = np.random.default_rng([seed, *source.name.encode()])
    reducible = 35 <= source.depth < 80 and source.kb >= 20
    paired = seed % 4 == 3 and source.depth >= 30
    depth = rng.uniform(0.55, 0.85) * source.depth if seed % 4 == 1 and reducible else None
    settings = source.thinning(
        spacing=300, fractions=(0.05, 0.2 if seed % 2 else 0.45), min_molecules=3, indel_share=0.6, depth=depth,
        split=paired, compression=0, seed=1000 + seed,
    )  # fmt: skip
    truth = thin(settings, folder, pd.read_parquet(work / "sources" / source.name / "germline.parquet"))
    labels = _labels(source, work, folder, "thinned", len(truth), 1 / seeds)
    return _scan(source, folder, folder / "germline.vcf.gz", seed), labels


def written_sample(
    source: Library, work: Path, origin: str, seed: int, seeds: int, folder: Path
) -> tuple[ScanSettings, Labels]:
    """It gives only true examples: its errors are those of the thinned samples."""
    rng, reference = np.random.default_rng([seed, *source.name.encode()]), Reference(source.fasta)
    counted = pd.read_parquet(work / "sources" / source.name / "germline.parquet")
    resource, where = work / "sources" / source.name / "resource.vcf.gz", read_bed(source.regions)
    if origin == "complex":
        variants = draw_complex(reference, where, Intervals.of(counted["chrom"], counted["pos"], counted["end"]), rng)
    else:
        variants = further_deletions(reference, counted)
    write_variants(folder / "given.vcf.gz", variants, reference.lengths, [])
    aligner = (
        ("bwa" if source.platform == "illumina" else "minimap2") if origin == "complex" and seed % 2 == 0 else None
    )
    settings = Synthesis(
        source.reads, source.fasta, intervals=source.regions, variants=folder / "given.vcf.gz",
        fractions=(0.06 if origin == "complex" else 0.15, 0.5),
        split=seed % 2 == 1, aligner=aligner, compression=0, seed=1000 + seed,
    )  # fmt: skip
    synthesize(settings, folder)
    labels = _labels(source, work, folder, "written in", len(variants), _WRITTEN_SHARES[origin] / seeds)
    return _scan(source, folder, resource, seed), replace(labels, germline_share=Share(0), artifact_share=Share(0))
