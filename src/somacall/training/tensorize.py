"""Training examples from reads and truth: scan's own encoder, writing its tensors in place of scoring them."""

from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from somacall.evidence.encoding import ImageShapes
from somacall.formats.alleles import allele_keys, normalize, split_multibase
from somacall.formats.assembly import check_assembly
from somacall.formats.intervals import Intervals, read_bed, rows_by_contig
from somacall.formats.kinds import slips
from somacall.formats.population import listed_in_population
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf
from somacall.models.count_odds import SampleErrors
from somacall.scan.candidates import Batch, fit_for_image, plainly_in_normal
from somacall.scan.errors import ErrorCounter, TaskErrors, no_errors
from somacall.scan.plan import Plan, Task
from somacall.scan.reader import Reader
from somacall.scan.workers import each_task
from somacall.training.examples import ExampleWriter

_GROUP_BASES = 5000  # examples this close are never split between fitting and validation
_HARD_NEGATIVE_WEIGHT = 10

_SLIPPED_FROM = 4  # copies, from which a long read's indel is labelled as slippage; the shipped models' labels used it


@dataclass(frozen=True)
class Share:
    """How many of a class's examples are written, and what the class weighs beside its share in these reads."""

    kept: float = 1
    weight: float = 1


@dataclass(frozen=True)
class Labels:
    truth: Path  # somatic variants
    germline: tuple[Path, ...] = ()  # alleles that the resource lists, or the normal plainly has, count too
    confident: Path | None = None
    hard_negatives: Path | None = None  # always kept, and weighed more
    cancer_type: str = "unknown"
    credit: str = ""
    somatic_share: Share = Share()
    germline_share: Share = Share(kept=0.25)
    artifact_share: Share = Share()
    # Where germline was found by counting, an allele between these fractions may be either, and is left out.
    doubtful: tuple[float, float] | None = None
    imaged: float = 1  # share of a pair's examples that get a read image
    image_shapes: ImageShapes = field(default_factory=ImageShapes)


class _Examples(NamedTuple):
    kind: str
    table: pd.DataFrame
    pileups: NDArray[np.uint8]
    images: NDArray[np.uint8] | None
    imaged: NDArray[np.bool_] | None


def _identities(variants: Any) -> NDArray[np.uint64]:
    keys = allele_keys(variants["ref"], variants["alt"])
    return keys + np.asarray(variants["pos"]).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


class _Alleles:
    """The alleles of some VCFs, normalized."""

    def __init__(self, paths: list[Path], reference: Reference) -> None:
        tables = [pd.DataFrame({"chrom": [], "identity": np.empty(0, np.uint64)})]
        for path in paths:
            vcf = read_vcf(path)
            listed = vcf.records.loc[vcf.records["plain"] & vcf.records["filter"].str.contains(r"PASS|^\.$"), ALLELE]
            names = check_assembly(path, reference, vcf.lengths, listed, vcf.assembly)
            listed = listed.assign(chrom=listed["chrom"].map(names).astype("str")).dropna()
            listed = normalize(listed, reference)
            listed = pd.concat([listed, split_multibase(listed)])
            tables.append(listed[["chrom"]].assign(identity=_identities(listed)))
        table = pd.concat(tables)
        identity = table["identity"].to_numpy()
        self._known = {
            name: np.sort(identity[rows]) for name, rows in rows_by_contig(table["chrom"], len(table)).items()
        }

    def _has(self, contig: str, identities: NDArray[np.uint64]) -> NDArray[np.bool_]:
        known = self._known.get(contig, identities[:0])
        return np.searchsorted(known, identities, "right") > np.searchsorted(known, identities)

    def hold(self, batch: Batch) -> NDArray[np.bool_]:
        """Which alleles are listed, whole or by all of their parts."""
        contig, identities, parts = batch.window.contig, _identities(batch.columns), batch.parts
        found = self._has(contig, _identities({name: parts[f"part_{name}"] for name in ALLELE[1:]}))
        wholes = _identities(parts)
        return self._has(contig, identities) | np.isin(identities, np.setdiff1d(wholes, wholes[~found]))


def _doubtful(batch: Batch, germline: NDArray[np.bool_], low: float, high: float) -> NDArray[np.bool_]:
    """Counting misses a germline allele on a rare haplotype, and knows nothing of a cell line's own mutations."""
    fraction, counts, indel = batch.feature("fraction"), batch.counts, batch.kinds()["indel"]
    slipped = slips(batch.feature("length"), batch.feature("repeat_copies"), _SLIPPED_FROM) & batch.window.long_reads
    one_haplotype = (counts["hap_alt"] >= 3) & (counts["other_hap_alt"] == 0) & ~slipped
    limits = {"copy_identity": 0.75, "repeat_nearby": 8, "exclusive": 1, "alt_gapped": 0.5, "alt_low_bq": 0.2}
    clean = np.logical_and.reduce([batch.feature(name) < limit for name, limit in limits.items()])
    may_be_real = one_haplotype & ((counts["hap_alt"] >= 0.7 * counts["hap_depth"]) | (clean & ~indel))
    return np.where(germline, fraction < high, may_be_real | (fraction >= np.where(slipped, high, low)))


class _Labeller:
    def __init__(self, plan: Plan, labels: Labels) -> None:
        self.labels, self.sample, reference = labels, plan.samples[0].name, plan.reference
        self.somatic, self.germline = _Alleles([labels.truth], reference), _Alleles(list(labels.germline), reference)
        self.hard = _Alleles([labels.hard_negatives] if labels.hard_negatives else [], reference)
        self.confident: Intervals = plan.targets
        if labels.confident:
            self.confident = read_bed(labels.confident).on(reference.lengths, labels.confident)

    def examples(self, batch: Batch) -> list[_Examples]:
        labels, columns, contig = self.labels, batch.columns, batch.window.contig
        identity, in_normal = _identities(columns), batch.in_normal is not None and plainly_in_normal(columns)
        somatic, germline = self.somatic.hold(batch), self.germline.hold(batch)
        if not labels.germline:
            germline = (listed_in_population(columns["population_af"]) | in_normal) & (batch.feature("fraction") > 0.2)
        shares = np.array([*map(astuple, (labels.artifact_share, labels.germline_share, labels.somatic_share))], float)
        kept, weight = shares[np.where(somatic, 2, germline)].T
        hard = self.hard.hold(batch) & ~somatic & ~germline
        kept[hard], weight[hard] = 1, _HARD_NEGATIVE_WEIGHT * weight[hard]
        draws = np.random.default_rng([*self.sample.encode(), int(identity[0])]).random((2, len(identity)))
        chosen = columns["candidate"] & (draws[0] < kept) & self.confident.contains(contig, columns["pos"])
        if labels.doubtful:
            chosen &= somatic | ~_doubtful(batch, germline, *labels.doubtful)
        found = []
        for kind, of_kind in batch.kinds().items():
            rows = np.flatnonzero(chosen & of_kind)
            table = pa.table(
                batch.table(rows, real=somatic | germline, somatic=somatic, weight=weight / kept.clip(1e-9))
            )
            examples = table.to_pandas().assign(chrom=contig, sample=self.sample, cancer_type=labels.cancer_type)
            examples["group"] = f"{contig}:" + (examples["pos"] // _GROUP_BASES).astype("str")
            images = imaged = None
            if batch.in_normal is not None:
                imaged = ((draws[1] < labels.imaged) & fit_for_image(columns))[rows]
                images = batch.images(rows[imaged], getattr(labels.image_shapes, kind))
            found.append(_Examples(kind, examples, batch.pileups(rows), images, imaged))
        return found


def _task(labeller: _Labeller, reader: Reader, task: Task) -> tuple[list[_Examples], TaskErrors]:
    found, errors = [], ErrorCounter(len(reader.streams))
    for scanned in reader.windows(task):
        errors.count(scanned.alleles.window)
        found += [examples for batch in scanned.batches for examples in labeller.examples(batch)]
    return found, errors.result()


def tensorize(plan: Plan, labels: Labels, folder: Path, threads: int = 1) -> dict[str, int]:
    """Write example shards into `folder`. Gives the number of each class."""
    labeller, counts = _Labeller(plan, labels), np.zeros(3, np.int64)
    shapes = labels.image_shapes if len(plan.samples) > 1 else None
    with ExampleWriter(folder, plan.platform, shapes, labels.credit or plan.samples[0].path.name) as writer:
        errors = no_errors(len(plan.samples))
        for found, counted in each_task(plan, partial(_task, labeller), threads):
            counted.add_to(errors)
            for examples in found:
                writer.add(*examples)
                counts += np.bincount(examples.table["real"].astype(int) + examples.table["somatic"], minlength=3)
        writer.complete(SampleErrors.fit(errors, plan.platform).table)
    return dict(zip(("artifact", "germline", "somatic"), counts.tolist(), strict=True))
