"""A tumor made by mixing two unrelated people's reads, as ClairS-TO does for training.

A variant that only one of them has stands for a somatic one, one that both have is germline, and any other
candidate in the confident regions is an artifact.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alleles import split_multibase
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals, read_bed, write_bed
from somacall.formats.kinds import kinds_of
from somacall.formats.outputs import staged, write_json
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE
from somacall.processes import in_processes
from somacall.simulation.real_reads import RealReads, open_reads
from somacall.simulation.records import BamRecords, Bytes, SortedBatch, SortingWriter, put_heads, sorted_batch
from somacall.simulation.settings import Mixture
from somacall.simulation.sites import chances
from somacall.simulation.truth import write_variants
from somacall.simulation.variants import by_position, footprints, read_variants

FORMAT_VERSION = 1


def _chunk_counts(settings: Mixture) -> dict[str, tuple[int, int]]:
    """For each sample, the chunks of the first person and of the second."""
    total = max(round(settings.depth / settings.chunk_depth), 2)
    first = int(np.clip(round(total * settings.purity), 1, total - 1))
    counts = {"tumor": (first, total - first)}
    if settings.normal_depth:
        counts["normal"] = (0, max(round(settings.normal_depth / settings.chunk_depth), 1))
    return counts


def _labels(
    settings: Mixture, reference: Reference, where: Intervals, purity: float
) -> tuple[pd.DataFrame, pd.DataFrame, Intervals]:
    """The somatic variants, the germline ones and the confident regions."""
    first, second = (
        split_multibase(read_variants(path, reference, where)).drop_duplicates(ALLELE)[[*ALLELE, "copies"]]
        for path in (settings.germline, settings.other_germline)
    )
    both = by_position(first.merge(second, "outer", ALLELE).fillna(0), reference)
    both["end"] = both["pos"] + both["ref"].str.len()
    both["fraction"] = (both["copies_x"] * purity + both["copies_y"] * (1 - purity)) / 2
    # With a normal, the second person is the patient, and all their variants are germline.
    somatic = (both["copies_y"] == 0) | ((both["copies_x"] == 0) & (not settings.normal_depth))
    for path in settings.confident:
        where = where.intersect(read_bed(path).on(reference.lengths, path))
    # Two truth sets may spell one haplotype differently where an indel of one touches a variant of the other.
    is_indel = kinds_of(both)["indel"]
    for own, other in (("copies_x", "copies_y"), ("copies_y", "copies_x")):
        near = footprints(both[is_indel & (both[other] == 0)]).padded(10)
        clashing = both[(both[own] == 0) & near.contains(both["chrom"], both["pos"])]
        where = where.subtract(footprints(clashing).padded(30))
    return both[somatic & where.contains(both["chrom"], both["pos"])], both[~somatic], where


def _renumbered(raw: Bytes, numbers: NDArray[np.int32]) -> Bytes:
    records = BamRecords(raw)
    heads = records.heads
    heads["contig"], heads["mate_contig"] = numbers[heads["contig"]], numbers[heads["mate_contig"]]
    put_heads(raw, records.offsets, heads)
    return raw


def _write_reads(
    folder: Path, settings: Mixture, people: list[RealReads], counts: dict[str, tuple[int, int]], threads: int
) -> None:
    lengths = people[0].lengths
    places = {name: number for number, name in enumerate(lengths)}
    renumber = []
    for person in people:
        spelled = match_names(person.lengths, lengths)
        renumber.append(np.array([*(places.get(spelled.get(name, ""), -1) for name in person.lengths), -1], np.int32))

    def mixed(number: int) -> list[SortedBatch]:
        windows = [person.window(number) for person in people]
        parts: dict[str, list[Bytes]] = {name: [] for name in counts}
        for i, (person, window) in enumerate(zip(people, windows, strict=True)):
            chunk = chances(window.names, settings.seed) * person.depth // settings.chunk_depth
            for name, chunks in counts.items():
                taken = window.records.take(window.due & (chunk >= 0) & (chunk < chunks[i]))
                parts[name].append(_renumbered(taken, renumber[i]))
                chunk -= chunks[i]
        contig, start, floor = people[0].numbers[windows[0].contig], windows[0].start, min(w.floor for w in windows)
        return [
            sorted_batch([(np.concatenate(own), floor)], contig, start, settings.compression) for own in parts.values()
        ]

    with ExitStack() as stack:
        writers = []
        for name in counts:
            lines = (line for person in people for line in person.read_groups(name))
            groups = list({line.partition("\tID:")[2].split("\t")[0]: line for line in lines}.values())
            writer = SortingWriter(folder / f"{name}.bam", lengths, groups, settings.compression, threads)
            writers.append(stack.enter_context(writer))
        for batches in in_processes(mixed, len(people[0].stretches), threads, "Mixing reads"):
            for writer, batch in zip(writers, batches, strict=True):
                writer.add(batch)


def mix(settings: Mixture, outdir: Path, threads: int = 1) -> dict[str, Any]:
    """Write the reads and their labels, and return what truth.json holds."""
    if settings.reads.samefile(settings.other_reads):
        raise InputError(settings.other_reads, "it is also the first person's file", "Give another person's reads")
    first = open_reads(settings)
    reference = first.reference
    second = RealReads(settings.other_reads, reference, first.where, settings.keep_duplicates)
    if second.platform != first.platform:
        raise InputError(
            second.path, f"its reads are {second.platform}, the others {first.platform}", "Mix reads of one platform"
        )
    if lacking := first.where.spans.keys() - second.spelled.keys():
        raise InputError(second.path, f"it lacks contig {min(lacking)}", "Choose a --region that both files have")
    second.stretches = first.stretches  # in the first file's order of contigs
    counts = _chunk_counts(settings)
    for person, chunks in zip((first, second), np.sum(list(counts.values()), axis=0), strict=True):
        person.check_outdir(outdir)
        person.check_depth(chunks * settings.chunk_depth)
    purity = counts["tumor"][0] / sum(counts["tumor"])
    somatic, germline, confident = _labels(settings, reference, first.where, purity)
    summary = {
        "format": FORMAT_VERSION,
        "purity": purity,
        "depth": sum(counts["tumor"]) * settings.chunk_depth,
        "normal_depth": sum(counts.get("normal", ())) * settings.chunk_depth,
        "somatic_variants": len(somatic),
        "germline_variants": len(germline),
        "bases": confident.size,
        "seed": settings.seed,
    }
    with staged(outdir, ["normal.bam", "normal.bam.bai"]) as stage:
        _write_reads(stage, settings, [first, second], counts, threads)
        write_variants(stage / "truth.vcf.gz", somatic, reference.lengths, ["fraction"])
        write_variants(stage / "germline.vcf.gz", germline, reference.lengths, ["fraction"])
        write_bed(stage / "confident.bed", confident)
        write_json(stage / "truth.json", summary)
    return summary
