"""Is each allele real? The forest's probability, calibrated on the sample, and the hard filters."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.drivers import Asked
from somacall.classify.filters import BIT, hard_filters, on_clean_reads
from somacall.classify.panels import Panels
from somacall.evidence.encoding import FEATURE_NAMES, KINDS
from somacall.formats.text import to_arrow
from somacall.models.bundle import Bundle
from somacall.models.calibration import fit_calibration
from somacall.models.final import MEDIAN_COLUMNS, real_probability, sample_medians
from somacall.models.mutation_rate import Rate, at_rates, fit_rates
from somacall.presets import ASSAYS, PLATFORMS
from somacall.scan.candidates import plainly_in_normal
from somacall.store.tables import Evidence

MAX_QUAL = 60
_SAMPLE_ROWS = 200_000
_UNCHANGED = dict.fromkeys(KINDS, Rate())
# Of the features, later steps need only these. A genome's table is long, so numbers are kept narrow.
_CONTEXT = ("substitution", "base_before", "base_after")
_KEPT = ("strand_phred", "mq", "mq_rank_sum", "error_lod", "repeat_copies", *_CONTEXT)
_DROPPED = [*(name for name in FEATURE_NAMES if name not in _KEPT), "screen", "pileup", "foreign", "foreign_alt"]
_NARROW = dict.fromkeys(_CONTEXT, np.int8) | dict.fromkeys(("start", "end"), np.int32)


def _sample(
    evidence: Evidence, name: str, having: str = "pos", columns: Sequence[str] | None = None
) -> tuple[pd.DataFrame, int]:
    """One in so many of the rows with a number under `having`, drawn by position: alike for any shards."""
    every = int(np.isfinite(evidence.table(name, [having])[having].to_numpy()).sum()) // _SAMPLE_ROWS + 1

    def drawn(chunk: pa.Table) -> np.ndarray:
        return (chunk["pos"].to_numpy() * 2654435761 // 64 % every == 0) & np.isfinite(chunk[having].to_numpy())

    return evidence.select(name, drawn, columns), every


def _unlisted(table: pd.DataFrame) -> np.ndarray:
    return (table["candidate"] & table["population_af"].isna()).to_numpy() & ~plainly_in_normal(table)


def _factors(rates: dict[str, Rate]) -> dict[str, Any]:
    lowered = {
        kind: {n: factor for n, factor in enumerate(rate.by_count) if factor < 1} for kind, rate in rates.items()
    }
    return {"rate_factors": {kind: rate.factor for kind, rate in rates.items()}, "count_factors": lowered}


class _SelfCalibration:
    """The sample's own errors, and then its own mutation rate."""

    def __init__(self, evidence: Evidence, bundle: Bundle, medians: dict[str, float], callable_bases: int) -> None:
        sample, every = _sample(evidence, "candidates", "pileup")
        sample = sample[_unlisted(sample)]
        probability = real_probability(bundle, sample, medians)
        self.errors = fit_calibration(_sample(evidence, "thinned")[0], sample, probability)
        self.rates = _UNCHANGED
        rates = bundle.card.get("prior_per_mb", {}).get(evidence.scan["assay"])
        if rates and not evidence.scan["genotype_only"]:
            probability = self.errors.apply(sample, probability, np.zeros(len(sample), bool))
            expected = {kind: rate * callable_bases / 1e6 for kind, rate in rates.items()}
            self.rates = fit_rates(sample, probability, every, expected, ASSAYS[evidence.scan["assay"]].least_rate)
        self.account = self.errors.account | _factors(self.rates)

    def apply(self, table: pd.DataFrame, probability: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        exempt = drivers | ~_unlisted(table)
        return at_rates(table, self.errors.apply(table, probability, exempt), self.rates, exempt)


def judge_reality(
    evidence: Evidence, bundle: Bundle, asked: Asked, panels: Panels, min_qual: float, self_calibration: bool,
    callable_bases: int,
) -> tuple[pd.DataFrame, dict[str, Any]]:  # fmt: skip
    """The candidates with `qual`, `filters`, `driver`, `genotype` and `in_panel`; and the calibration's account."""
    sample = _sample(evidence, "candidates", columns=["pos", "candidate", *MEDIAN_COLUMNS])[0]
    medians = sample_medians(sample[sample["candidate"]])
    calibration = _SelfCalibration(evidence, bundle, medians, callable_bases) if self_calibration else None
    contigs = pd.CategoricalDtype(list(evidence.scan["contigs"]))
    platform, assay = PLATFORMS[evidence.platform], ASSAYS[evidence.scan["assay"]]

    def judged(chunk: pa.Table) -> pd.DataFrame:
        table = chunk.to_pandas(use_threads=False, split_blocks=True)
        drivers, candidate = asked.driver_names(table), table["candidate"].to_numpy()
        forest = probability = real_probability(bundle, table, medians) * candidate
        if calibration:
            probability = calibration.apply(table, forest, drivers.notna().to_numpy())
        qual = phred(probability)
        failed = hard_filters(table, platform, assay) | BIT["LowQual"] * (qual < min_qual)
        more = {
            "qual": qual, "filters": np.where(candidate, failed, BIT["RefCall"]), "driver": drivers,
            "genotype": asked.to_genotype(table), "in_panel": panels.hold(table),
            "on_clean_reads": on_clean_reads(table, platform),
            "demoted": (qual < min_qual) & (phred(forest) >= min_qual),
        }  # fmt: skip
        return table.drop(columns=_DROPPED).astype({"chrom": contigs} | _NARROW).assign(**more)

    calls = _joined(evidence.map(judged, "candidates"), evidence.size("candidates"))
    account = calibration.account if calibration else {"used": False, "reason": "turned off", **_factors(_UNCHANGED)}
    return calls, {**account, "medians": medians, "calls_demoted": int(calls.pop("demoted").sum())}


def _joined(parts: Iterator[pd.DataFrame], size: int) -> pd.DataFrame:
    """Numbers go straight to their place, so that a genome's table is never held twice."""
    first = next(parts)
    numbers = {name: np.zeros(size, kind) for name, kind in first.dtypes.items() if isinstance(kind, np.dtype)}
    others = {name: [first[name]] for name in first if name not in numbers}
    at = 0
    for part in parts:
        for name, column in numbers.items():
            if (values := part[name].to_numpy()).any():  # untouched zeros, as of a missing normal, take no memory
                column[at : at + len(part)] = values
        for name, pieces in others.items():
            pieces.append(part[name])
        at += len(part)
    columns = {name: pd.concat(pieces, ignore_index=True) for name, pieces in others.items()}
    # Taking rows from text in many pieces would join it anew each time.
    text = {name: pd.array(to_arrow(column), dtype="str") for name, column in columns.items() if name != "chrom"}
    return pd.DataFrame(columns | text | numbers, copy=False)


def phred(probability: np.ndarray) -> np.ndarray:
    """QUAL, rounded as it is written, so that the threshold and the VCF agree."""
    return np.round(-10 * np.log10(np.maximum(1 - probability, 10 ** (-MAX_QUAL / 10))), 2) + 0.0
