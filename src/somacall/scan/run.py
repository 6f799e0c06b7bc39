"""The scan stage: one pass over the reads, which leaves evidence tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from somacall import __version__
from somacall.errors import InputError
from somacall.evidence.coverage import BIN, bin_sums, callable_runs
from somacall.evidence.layout import N
from somacall.evidence.windows import Window, molecule_counts
from somacall.formats.contigs import match_names
from somacall.formats.intervals import overlap
from somacall.formats.kinds import slips
from somacall.formats.population import listed_in_population
from somacall.formats.records import FATES
from somacall.models.bundle import Bundle
from somacall.models.final import SCORES
from somacall.models.scoring import Scorer
from somacall.scan.candidates import Batch, fit_for_image, plainly_in_normal
from somacall.scan.depths import target_depths
from somacall.scan.errors import ErrorCounter, TaskErrors, no_errors
from somacall.scan.microsatellites import repeat_lengths
from somacall.scan.plan import Plan, Task
from somacall.scan.reader import Reader
from somacall.scan.workers import each_task
from somacall.store.checksums import checksum
from somacall.store.schemas import as_table
from somacall.store.writer import EvidenceWriter
from somacall.verdict.sites import THIN_NORMAL

_PLAUSIBLE = 0.01  # by the pileup networks: such an allele gets a read image, and its molecules are kept for phasing
_NOTICEABLE = 0.2  # a fraction that someone looking at the reads would ask about
_NETWORK_ROWS = 4096
_READ_WHOLE = ("intervals", "hotspots", "genotype", "primers")


@dataclass(frozen=True)
class Findings:
    tables: dict[str, pa.Table]
    screened_out: int
    fates: NDArray[np.int64]
    molecules: NDArray[np.int64]  # by sample: those on the targets, and their copies
    errors: TaskErrors


def _scores(batch: Batch, scorer: Scorer, min_alt: int) -> tuple[dict[str, NDArray[np.float32]], NDArray[np.bool_]]:
    """Score the candidates, spending the networks only on those whose fate is open. Also: which the screen passed."""
    columns, paired = batch.columns, batch.in_normal is not None
    scores = np.full((len(SCORES), len(batch.features)), np.nan, np.float32)
    settled = plainly_in_normal(columns) if paired else listed_in_population(columns["population_af"])
    passed, forced = np.zeros(len(settled), bool), columns["forced"] & (columns["alt_count"] >= min_alt)
    for kind, of_kind in batch.kinds().items():
        scores[0, of_kind] = scorer.screen(kind, batch.features[of_kind])
        passed |= of_kind & (scores[0] >= scorer.floor(kind))
        in_doubt = np.flatnonzero(of_kind & ((columns["candidate"] & passed & ~settled) | forced))
        for start in range(0, len(in_doubt), _NETWORK_ROWS):
            rows = in_doubt[start : start + _NETWORK_ROWS]
            scores[1:4, rows] = scorer.pileup(kind, batch.pileups(rows), batch.features[rows]).T
            rows = rows[scores[3, rows] >= _PLAUSIBLE]
            if paired and scorer.has_images(kind) and len(rows := rows[fit_for_image(columns)[rows]]):
                scores[4, rows] = scorer.image(kind, batch.images(rows, getattr(scorer.bundle.image_shapes, kind)))
    return dict(zip(SCORES, scores, strict=True)), passed


def _too_many_to_keep(batch: Batch) -> NDArray[np.bool_]:
    """Long reads give tens of millions of such candidates a genome. Those that the screen rejects are only counted."""
    columns = batch.columns
    slippage = slips(batch.feature("length"), batch.feature("repeat_copies"))
    unremarkable = columns["candidate"] & ~columns["forced"] & np.isnan(columns["population_af"])
    return unremarkable & (slippage | (batch.feature("fraction") < _NOTICEABLE)) & batch.window.long_reads


def _depth_tables(window: Window, min_depth: int) -> dict[str, dict[str, Any]]:
    reference = window.layout.bases
    sums = bin_sums(window.tumor.coverage, reference, window.targets)
    depths = {"tumor_depth": sums[:, 1]}
    if window.normal is not None:
        depths["normal_depth"] = bin_sums(window.normal.coverage, reference, window.targets)[:, 1]
    cells = np.flatnonzero(sums[:, 1])
    start, bases = window.layout.true(cells * BIN), sums[cells, 0]
    means = {name: (total[cells] / bases).astype(np.float32) for name, total in {**depths, "gc": sums[:, 2]}.items()}
    runs = {"callable": callable_runs(window.tumor.coverage, reference, window.targets, min_depth)}
    if window.normal is not None:
        deep = callable_runs(window.normal.coverage, reference, window.targets, THIN_NORMAL)
        runs["thin_normal"] = overlap(runs["callable"], deep, shared=False)
    if sums[:, 0].sum() < np.diff(window.targets).sum():
        only_n = np.where(reference == N, np.uint8(1), np.uint8(N))
        runs["masked"] = callable_runs(window.tumor.coverage, only_n, window.targets, min_depth)
    return {
        "bins": {"start": start, "end": start + BIN, "bases": bases.astype(np.int32), **means},
        **{name: dict(zip(("start", "end"), window.true_spans(own).T, strict=True)) for name, own in runs.items()},
    }


def _scan_task(scorer: Scorer, reader: Reader, task: Task) -> Findings:
    tables: dict[str, list[pa.Table]] = defaultdict(list)
    screened_out, errors = 0, ErrorCounter(len(reader.streams))
    molecules, targets = np.zeros((len(reader.streams), 2), np.int64), reader.plan.targets.spans[task.contig]

    def add(name: str, columns: dict[str, Any]) -> None:
        if len(next(iter(columns.values()))):
            tables[name].append(as_table(name, task.contig, columns))

    for scanned in reader.windows(task):
        errors.count(scanned.alleles.window)
        molecules += molecule_counts(scanned.alleles.window, targets)
        add("sites", scanned.sites)
        add("parts", scanned.alleles.parts)
        add("oversized", scanned.oversized)
        add("depths", target_depths(scanned.alleles.window, reader.plan.row_ends[task.contig]))
        add("microsatellites", repeat_lengths(scanned.alleles.window, targets, reader.plan.target_bases))
        for name, columns in _depth_tables(scanned.alleles.window, reader.plan.rule.min_depth).items():
            add(name, columns)
        for batch in scanned.batches:
            scores, passed = _scores(batch, scorer, reader.plan.rule.min_alt)
            columns = batch.columns
            noise = _too_many_to_keep(batch) & ~passed
            screened_out += int(noise.sum())
            add(
                "candidates", batch.table(np.flatnonzero(columns["forced"] | (columns["candidate"] & ~noise)), **scores)
            )
            add("carriers", batch.carriers(np.flatnonzero(scores["pileup"] >= _PLAUSIBLE)))
    add("too_deep", {"start": reader.too_deep[:, 0], "end": reader.too_deep[:, 1]})
    fates = np.array([stream.fates for stream in reader.streams])
    whole = {name: pa.concat_tables(parts).combine_chunks() for name, parts in tables.items()}
    return Findings(whole, screened_out, fates, molecules, errors.result())


def _file(given: Path | Sequence[Path] | None, whole: bool) -> dict[str, Any] | None:
    if not given:
        return None
    paths = [given] if isinstance(given, Path) else given
    size = sum(path.stat().st_size for path in paths)
    return {"name": ", ".join(path.name for path in paths), "bytes": size, "checksum": checksum(paths, whole)}


def _unlisted_contigs(plan: Plan) -> list[str]:
    """The targeted contigs on which the germline resource has no record."""
    if plan.resource is None:
        return []
    listed = match_names(plan.targets.spans, plan.resource.sample["chrom"].unique())
    return [contig for contig in plan.targets.spans if contig not in listed]


def _describe(plan: Plan, bundle: Bundle) -> dict[str, Any]:
    """What all shards of one scan have in common."""
    settings = plan.settings
    files = ("tumor", "normal", "fasta", "intervals", "germline_resource", "hotspots", "genotype", "primers")
    return {
        "somacall": __version__,
        "samples": [sample.name for sample in plan.samples],
        "platform": plan.platform,
        "assay": plan.assay,
        "region": settings.region,
        "genotype_only": settings.genotype_only,
        "candidate_rule": plan.rule._asdict(),
        "read_rules": plan.read_rules._asdict(),
        "model": {"name": bundle.name, "scan_checksum": bundle.scan_checksum},
        "files": {name: _file(getattr(settings, name), name in _READ_WHOLE) for name in files},
        "unlisted_contigs": _unlisted_contigs(plan),
        "findings": plan.findings,
        "skipped_contigs": plan.skipped_contigs,
        "reads_outside_fasta": sum(plan.samples[0].unread.values()),
        "contigs": plan.reference.lengths,
    }


def scan(plan: Plan, bundle: Bundle, folder: Path, threads: int = 1) -> None:
    """Write the evidence tables into `folder`, which the caller stages."""
    fates, screened_out = np.zeros((len(plan.samples), len(FATES)), np.int64), 0
    errors, molecules = no_errors(len(plan.samples)), np.zeros((len(plan.samples), 2), np.int64)
    with EvidenceWriter(folder) as writer:
        for found in each_task(plan, partial(_scan_task, Scorer(bundle)), threads):
            fates, screened_out = fates + found.fates, screened_out + found.screened_out
            found.errors.add_to(errors)
            molecules += found.molecules
            for name, table in found.tables.items():
                writer.add(name, [table])
        reads = [dict(zip(FATES, row, strict=True)) for row in fates.tolist()]
        for sample, count in zip(plan.samples, reads, strict=True):
            if count["no_base_qualities"] and not count["used"] + count["low_mapping_quality"]:
                raise InputError(
                    sample.path,
                    "its reads have no base qualities",
                    "Align the reads from FASTQ or unaligned BAM, not FASTA",
                )
        tallies = {"reads": reads, "screened_out": screened_out, "molecules": molecules.tolist()}
        writer.finish(_describe(plan, bundle), plan.settings.shard, tallies, plan.forced, plan.rows, errors)
