"""The runs of benchmarks/libraries.py: their inputs, their calls, and a label for each record."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.harness import call, once
from benchmarks.harness import run as command
from benchmarks.mutect2 import mutect2, plain_reference
from somacall.classify.quality import Quality
from somacall.comparison.labels import overlaps
from somacall.formats.alleles import normalize, split_multibase
from somacall.formats.intervals import Intervals, read_bed, write_bed
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, numbers, read_vcf
from somacall.models.odds import logit
from somacall.simulation.counted_germline import count_germline, well_mapped
from somacall.simulation.real_reads import RealReads
from somacall.simulation.thinning import thin
from somacall.simulation.variants import footprints
from somacall.training.recipe.libraries import Library

RARE = 0.2  # from this fraction on, a call in a normal may be germline that counting missed
THINNING = {"spacing": 500, "fractions": (0.06, 0.4), "min_molecules": 5, "indel_share": 0.5}
_FEWEST_FOR_SEEDS = 3  # thinned alleles; with fewer, another seed would draw the same ones
_DREAM_DEPTH = 10


@dataclass(frozen=True)
class Run:
    library: Library
    name: str  # untouched, thinned1 ..., known, paired or alone
    tumor: Path
    regions: Path
    truth: Path | None = None
    resource: Path | None = None
    normal: Path | None = None


def _without_tumor(library: Library, folder: Path, seeds: int) -> list[Run]:
    counted = once(folder / "counted", lambda to: count_germline(library.thinning()).to_parquet(to / "alleles.parquet"))
    make = partial(thin, germline=pd.read_parquet(counted / "alleles.parquet"))
    untouched = once(folder / "untouched", partial(make, library.thinning(count=0)))
    runs = [Run(library, "untouched", library.reads, library.regions, resource=untouched / "germline.vcf.gz")]
    for seed in range(1, seeds + 1):
        made = once(folder / f"thinned{seed}", partial(make, library.thinning(**THINNING, seed=seed)))
        truth = made / "truth.vcf.gz"
        if alleles := len(read_vcf(truth).records):
            runs.append(Run(library, made.name, made / "tumor.bam", library.regions, truth, made / "germline.vcf.gz"))
        if alleles < _FEWEST_FOR_SEEDS:
            break
    return runs


def _resource_less_known(library: Library, folder: Path) -> None:
    """Counting cannot tell a tumor's known variant, or a piece of it, from germline."""
    settings, known = library.thinning(count=0), read_vcf(library.known).records
    counted = count_germline(settings)
    taken = footprints(known.assign(end=known["pos"] + known["ref"].str.len()))
    thin(settings, folder, counted[~overlaps(counted, taken)])


def _covered(reads: Path, reference: Reference, around: Intervals) -> Intervals:
    edges: dict[str, list] = {}
    for window in RealReads(reads, reference, around):
        deep = replace(window, counted=well_mapped(window)).depth() >= _DREAM_DEPTH
        changes = np.flatnonzero(np.diff(deep, prepend=False, append=False))
        edges.setdefault(window.contig, []).append(window.start + changes)
    return Intervals({contig: np.concatenate(found) for contig, found in edges.items()})


def _dream_inputs(library: Library, folder: Path) -> None:
    """Where both samples have 10x, and the normal's germline there."""
    reference = Reference(library.fasta)
    whole = Intervals.whole({contig: reference.lengths[contig] for contig in read_bed(library.regions).spans})
    both = _covered(library.reads, reference, whole).intersect(_covered(library.normal, reference, whole))
    write_bed(folder / "covered.bed", both)
    thin(replace(library.thinning(count=0), reads=library.normal, intervals=folder / "covered.bed"), folder)


def _with_tumor(library: Library, folder: Path) -> list[Run]:
    known = Run(library, "known", library.reads, library.regions, library.known, normal=library.normal)
    if not library.normal:
        made = once(folder / "known", partial(_resource_less_known, library))
        return [replace(known, resource=made / "germline.vcf.gz")]
    if library.name != "dream1":
        return [known]
    made = once(folder / "covered", partial(_dream_inputs, library))
    paired = replace(known, name="paired", regions=made / "covered.bed")
    return [known, paired, replace(paired, name="alone", normal=None, resource=made / "germline.vcf.gz")]


def runs_of(library: Library, keep: Path, seeds: int) -> list[Run]:
    """With their inputs made, unless `keep` has them. A tumor has runs only if it has known variants."""
    folder = keep / "inputs" / library.name
    if not library.tumor:
        return _without_tumor(library, folder, seeds)
    return _with_tumor(library, folder) if library.known else []


def _pieces(variants: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Left-aligned, with multi-base substitutions taken apart. `row` is the variant's index."""
    return split_multibase(normalize(variants[ALLELE], reference)).rename_axis("row").reset_index()


def _among(pieces: pd.DataFrame, others: pd.DataFrame) -> "pd.api.typing.SeriesGroupBy":
    found = pd.MultiIndex.from_frame(pieces[ALLELE]).isin(pd.MultiIndex.from_frame(others[ALLELE]))
    return pd.Series(found, dtype=bool).groupby(pieces["row"].to_numpy())


def _records(vcf: Path) -> pd.DataFrame:
    rows = read_vcf(vcf, info=["AS_FilterStatus", "REASONS"], formats=["DP", "AD", "AF"]).records
    rows = rows[rows["plain"]].reset_index(drop=True)
    # Mutect2 passes a record if one of its alleles passes.
    statuses = zip(rows["info_AS_FilterStatus"].fillna(""), rows["allele"], rows["filter"], strict=True)
    own = [(text.split("|")[allele - 1] if text else "SITE", site) for text, allele, site in statuses]
    return rows[[*ALLELE, "qual"]].assign(
        filter=pd.array([status if site == "PASS" and status != "SITE" else site for status, site in own], "str"),
        alt_count=numbers(rows["format_AD"], rows["allele"]),
        depth=numbers(rows["format_DP"]),
        fraction=numbers(rows["format_AF"], rows["allele"] - 1),
        reasons=rows["info_REASONS"],
    )


def _truth(run: Run, empty: pd.DataFrame) -> pd.DataFrame:
    if not run.truth:
        return empty[ALLELE].assign(true_count=0.0, true_depth=0.0, repeat=0.0)
    rows = read_vcf(run.truth, info=["ALT_COUNT", "DP", "ALT_READS", "READS", "REPEAT"]).records
    return rows[ALLELE].assign(
        true_count=numbers(rows["info_ALT_COUNT"].fillna(rows["info_ALT_READS"])),
        true_depth=numbers(rows["info_DP"].fillna(rows["info_READS"])),
        repeat=np.nan_to_num(numbers(rows["info_REPEAT"])),
    )


def judge(run: Run, vcf: Path, caller: str) -> pd.DataFrame:
    """A row for each true allele, with its best record if it has one, and for each other record in the regions.

    Other records are `false`; or `germline` if the resource lists them; or `unjudged` where truth is incomplete.
    """
    reference, regions, calls = Reference(run.library.fasta), read_bed(run.regions), _records(vcf)
    truth = _truth(run, calls[:0])
    truth = truth[overlaps(truth, regions)]
    called, true = _pieces(calls, reference), _pieces(truth, reference)
    calls["passed"] = calls["filter"] == "PASS"
    pairs = true.merge(called, on=ALLELE, suffixes=("", "_called")).join(calls.drop(columns=ALLELE), on="row_called")
    best = pairs.sort_values(["passed", "qual"]).drop_duplicates("row", keep="last").set_index("row")
    truth = truth.join(best[calls.columns.drop([*ALLELE, "passed"])])
    truth = truth.assign(label="true", passed=_among(true, pairs[pairs["passed"]]).all())
    truth["filter"] = truth["filter"].fillna("no record")
    listed = _pieces(read_vcf(run.resource).records, reference) if run.resource else called[:0]
    complete = run.library.name == "dream1" or (not run.library.tumor) & (calls["fraction"] < RARE)
    calls["label"] = np.where(_among(called, listed).all(), "germline", np.where(complete, "false", "unjudged"))
    others = calls[~_among(called, true).any().to_numpy() & overlaps(calls, regions)]
    rows = pd.concat([truth, others], ignore_index=True)
    kind = np.where(rows["ref"].str.len() == rows["alt"].str.len(), "snv", "indel")
    rows = rows.assign(library=run.library.name, run=run.name, caller=caller, kind=kind, pos=rows["pos"] + 1)
    first = ["library", "run", "caller", *ALLELE, "kind", "label", "passed"]
    return rows[[*first, *rows.columns.drop(first)]].astype({"passed": bool})


def call_somacall(run: Run, outdir: Path, model: Path | None) -> tuple[pd.DataFrame, dict]:
    """The judged records and the summary. The VCF and the evidence stay in a folder under `outdir`."""
    library, folder = run.library, outdir / run.library.name / run.name
    inputs = {"tumor": run.tumor, "normal": run.normal, "germline_resource": run.resource, "intervals": run.regions}
    summary = call(folder, library.platform, **inputs, fasta=library.fasta, assay=library.assay, model=model)
    return judge(run, folder / "calls.vcf.gz", "somacall"), summary


def without_models(run: Run, outdir: Path, model: Path | None, keep: str) -> pd.DataFrame:
    """The run's evidence classified again, with QUAL from the `counts` alone or with the `screen` too."""
    folder, whole = outdir / run.library.name / run.name, Quality._log_odds

    def log_odds(quality: Quality, table: pd.DataFrame) -> tuple:
        by_counts = whole(quality, table)[1]
        quality.prior = quality.prior if keep == "screen" else replace(quality.prior, artifacts_per_mb=None)
        return logit(table["screen"]) if keep == "screen" else by_counts.copy(), by_counts

    with patch.object(Quality, "_log_odds", log_odds):
        command("classify", evidence=folder / "calls.evidence", fasta=run.library.fasta, model=model, threads=1,
                outdir=folder / keep)  # fmt: skip
    return judge(run, folder / keep / "calls.vcf.gz", keep)


def call_mutect2(run: Run, keep: Path, cached_only: bool) -> pd.DataFrame | None:
    """The judged records. Each reference is decompressed once, and each run is called once."""
    folder, fasta = keep / "mutect2" / run.library.name / run.name, run.library.fasta
    if not (folder / "made").exists():
        if cached_only:
            return None
        plain = once(keep / "references" / fasta.name.split(".")[0], partial(plain_reference, fasta)) / "reference.fa"
        inputs = {"tumor": run.tumor, "germline_resource": run.resource, "intervals": run.regions}
        once(folder, partial(mutect2, fasta=plain, **inputs))
    return judge(run, folder / "calls.vcf.gz", "mutect2")
