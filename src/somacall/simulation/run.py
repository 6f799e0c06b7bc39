"""One simulation, from settings to files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.annotation.genes import Genes
from somacall.errors import InputError
from somacall.formats.intervals import Intervals, write_bed
from somacall.formats.outputs import staged, write_json
from somacall.formats.reference import Reference
from somacall.formats.tsv import write_tsv
from somacall.simulation import genes, genome, person
from somacall.simulation.aligner import check_aligner, realign
from somacall.simulation.fragments import SimulationPlan, Specimen
from somacall.simulation.hotspots import write_hotspots
from somacall.simulation.paralogs import draw_paralogs
from somacall.simulation.profile import for_assay, load_profile
from somacall.simulation.settings import Artifacts, Simulation
from somacall.simulation.simulated_reads import write_reads
from somacall.simulation.truth import write_variants
from somacall.simulation.variants import by_position

FORMAT_VERSION = 1
_SURROUNDINGS = 1000


def _territory(
    settings: Simulation, reference: Reference, rng: np.random.Generator
) -> tuple[Intervals, Intervals, pd.DataFrame | None]:
    """Where the truth holds, where reads may lie, and the exons of any genes."""
    wanted, library = settings.genome, settings.library
    targets = genome.without_gaps(genome.chosen_intervals(reference, wanted.region, wanted.intervals), reference)
    exons = genes.draw_genes(targets, wanted.genes, reference, rng) if wanted.genes else None
    if library.assay != "wgs" and exons is not None:
        targets = Intervals.of(exons["chrom"], exons["start"], exons["end"])
    elif library.assay != "wgs" and not wanted.intervals:
        usual = targets.size // 4000 if library.assay == "exome" else min(targets.size // 4000, 100)
        targets = genome.draw_targets(targets, library.targets or max(usual, 1), rng)
    around = targets.padded(_SURROUNDINGS).on(reference.lengths, reference.path)
    return targets, genome.without_gaps(around, reference), exons


def _write_truth(folder: Path, plan: SimulationPlan, somatic: pd.DataFrame, population: pd.DataFrame) -> None:
    lengths = plan.reference.lengths
    write_variants(folder / "truth.vcf.gz", somatic, lengths, ["fraction", "ccf", "multiplicity", "haplotype"])
    unlisted = population["frequency"].isna()
    write_variants(folder / "resource.vcf.gz", population[~unlisted], lengths, ["frequency"])
    first, second = (population[name].astype(int).astype("str") for name in ("on_1", "on_2"))
    own = population.assign(unlisted=unlisted, genotype=first.where(population["haploid"], first + "|" + second))
    write_variants(folder / "germline.vcf.gz", own[own["on_1"] | own["on_2"]], lengths, ["unlisted"])
    copies = plan.segments[["tumor_1", "tumor_2"]]
    write_tsv(folder / "segments.tsv", plan.segments.assign(major=copies.max(axis=1), minor=copies.min(axis=1)))
    write_bed(folder / "regions.bed", plan.targets)


def _write_genes(folder: Path, exons: pd.DataFrame, segments: pd.DataFrame) -> list[str]:
    """Gives the names of the deleted ones."""
    genes.write_gtf(folder / "genes.gtf", exons)
    exons.to_csv(folder / "exons.bed", sep="\t", header=False, index=False)
    spans = genes.gene_spans(exons)
    copies = person.copies_at(segments, spans["chrom"], (spans["start"] + spans["end"]) // 2)
    spans["copy_number"] = copies[:, person.TUMOR :].sum(axis=1)
    write_tsv(folder / "genes.tsv", spans)
    return spans.loc[copies.any(axis=1) & (spans["copy_number"] == 0), "gene"].tolist()


def _summary(settings: Simulation, plan: SimulationPlan, somatic: pd.DataFrame) -> dict[str, Any]:
    segments, library = plan.segments, settings.library
    weights = segments["bases"] * (segments["normal_1"] > 0)
    return {
        "format": FORMAT_VERSION,
        "purity": settings.tumor.purity,
        "ploidy": round(float(np.average(segments["tumor_1"] + segments["tumor_2"], weights=weights)), 4),
        "msi": settings.tumor.msi,
        "sex": settings.genome.sex,
        "contamination": library.contamination,
        "tumor_in_normal": library.tumor_in_normal,
        "platform": plan.profile.platform,
        "assay": library.assay,
        "depth": library.depth,
        "normal_depth": library.normal_depth,
        "bases": plan.targets.size,
        "somatic_variants": len(somatic),
        "seed": settings.seed,
    }


def simulate(settings: Simulation, outdir: Path, threads: int = 1) -> dict[str, Any]:
    """Write the samples and their truth, and return what truth.json holds."""
    library = settings.library
    profile = library.profile or for_assay(load_profile(library.platform), library.assay)
    check_aligner(settings.aligner, profile.platform)
    # A stream for each part, so that changing one leaves the others as they were.
    streams = np.random.default_rng(settings.seed).spawn(9)
    if library.assay_seed is not None:
        streams[:2] = np.random.default_rng(library.assay_seed).spawn(2)
    rngs = iter(streams)
    with staged(
        outdir, ["normal.bam", "normal.bam.bai", "genes.gtf", "exons.bed", "genes.tsv", "hotspots.tsv"]
    ) as stage:
        genome_rng = next(rngs)
        if not settings.genome.fasta:
            genome.write_genome(stage / "reference.fa", settings.genome, genome_rng)
        reference = Reference(settings.genome.fasta or stage / "reference.fa")
        targets, territory, exons = _territory(settings, reference, next(rngs))
        if exons is not None and not settings.genome.fasta:
            genome.overwrite_bases(reference.path, list(genes.reading_frames(exons, reference)))
            reference = Reference(reference.path)
        segments = person.draw_segments(territory, settings.tumor, settings.genome.sex, next(rngs))
        if not segments["normal_1"].any():
            raise InputError("--sex", "an XX person has no Y", "Choose another region, or XY")
        if exons is not None:
            segments = genes.with_focal_changes(
                segments, genes.gene_spans(exons), territory, settings.tumor, streams[7]
            )
            deleted = _write_genes(stage, exons, segments)
        elif settings.tumor.amplifications or settings.tumor.deletions:
            raise InputError("--genes", "there are none to amplify or delete", "Say how many to generate")
        population = person.draw_population(settings, reference, territory, segments, next(rngs))
        inherited = population[population["on_1"] | population["on_2"]]
        somatic = person.draw_somatic(settings, reference, targets, segments, inherited, next(rngs))
        if exons is not None and not settings.genome.fasta:
            annotation = Genes.load(stage / "genes.gtf", reference)
            write_hotspots(stage / "hotspots.tsv", annotation, deleted, somatic, inherited, streams[8])
        paralogs, differences = draw_paralogs(reference, targets, profile, next(rngs))
        carried = population[population["sources"] > 0] if library.contamination else inherited
        variants = by_position(pd.concat([carried, somatic, *differences], join="inner"), reference)
        plan = SimulationPlan(
            reference, targets, territory, library, profile, segments, paralogs, variants, settings.seed
        )
        optimum = next(rngs).normal(0.42, 0.025, 2)
        tumor = Specimen("tumor", library.depth, settings.tumor.purity, library.contamination, optimum[0])
        compression = 0 if settings.aligner else settings.compression
        write_reads(stage, plan, tumor, settings.artifacts, compression, threads)
        if library.normal_depth:
            normal = Specimen("normal", library.normal_depth, library.tumor_in_normal, 0, optimum[1])
            write_reads(stage, plan, normal, Artifacts(), compression, threads)
        if settings.aligner:
            bams = sorted(stage.glob("*.bam"))
            realign(bams, reference, territory, settings.aligner, profile.platform, settings.compression, threads)
        _write_truth(stage, plan, somatic, population)
        summary = _summary(settings, plan, somatic)
        profile.save(stage / "profile.json")
        write_json(stage / "truth.json", summary)
    return summary
