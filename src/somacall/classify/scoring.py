"""Is each allele real? The forest's probability, calibrated on the sample, and the hard filters."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.clusters import suspicions
from somacall.classify.drivers import Drivers
from somacall.classify.filters import Failure, flagged, hard_filters, unflagged
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.classify.tables import SCORED, SCORES
from somacall.classify.thresholds import ASSAY_LIMITS, MAX_QUAL
from somacall.evidence.encoding import KINDS
from somacall.evidence.loci import CandidateRule
from somacall.formats.population import listed_in_population
from somacall.formats.text import to_arrow
from somacall.models.bundle import Bundle
from somacall.models.calibration import fit_calibration
from somacall.models.final import MEDIAN_COLUMNS, real_probability, sample_medians, stored_probability
from somacall.models.mutation_rate import Rate, at_rates, fit_rates
from somacall.presets import PLATFORMS
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import Evidence

_SAMPLE_ROWS = 200_000
_UNCHANGED = dict.fromkeys(KINDS, Rate())
Model = Callable[[pd.DataFrame], np.ndarray]  # the probability that each row of the evidence is real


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

    def __init__(self, evidence: Evidence, bundle: Bundle, model: Model, callable_bases: int) -> None:
        sample, every = _sample(evidence, "candidates", "pileup")
        sample = sample[_unlisted(sample)]
        probability = model(sample)
        self.errors = fit_calibration(_sample(evidence, "thinned")[0], sample, probability)
        self.rates = _UNCHANGED
        rates = bundle.card.get("prior_per_mb", {}).get(evidence.scan["assay"])
        if rates and not evidence.scan["genotype_only"]:
            probability = self.errors.apply(sample, probability, np.zeros(len(sample), bool))
            expected = {kind: rate * callable_bases / 1e6 for kind, rate in rates.items()}
            self.rates = fit_rates(
                sample, probability, every, expected, ASSAY_LIMITS[evidence.scan["assay"]].least_rate
            )
        self.account = self.errors.account | _factors(self.rates)

    def apply(self, table: pd.DataFrame, probability: np.ndarray, drivers: np.ndarray) -> np.ndarray:
        exempt = drivers | ~_unlisted(table)
        # The errors that were learned are single changes. They say nothing of several bases replaced at once.
        replaced = (table["end"] - table["start"]).to_numpy()
        replacement = (replaced > 0) & (replaced + table["length"] > 0) & ((replaced > 1) | (table["length"] != 0))
        return at_rates(table, self.errors.apply(table, probability, exempt | replacement), self.rates, exempt)


def _listings(table: pd.DataFrame, panels: Panels) -> dict[str, Any]:
    frequency = table["population_af"]
    return {
        "listed": frequency.notna(),
        "in_population": listed_in_population(frequency.to_numpy()),
        "population_af": frequency.where(frequency >= 0),
        "in_panel": panels.hold(table),
    }


def _scores(table: pd.DataFrame, model: Model, calibration: _SelfCalibration | None) -> pd.DataFrame:
    uncalibrated = probability = model(table) * table["candidate"].to_numpy()
    if calibration:
        probability = calibration.apply(table, uncalibrated, table["driver"].notna().to_numpy())
    return SCORES.of({"qual": phred(probability), "uncalibrated_qual": phred(uncalibrated)}, table.index)


def score_candidates(
    evidence: Evidence, bundle: Bundle, drivers: Drivers, panels: Panels, min_qual: float, settings: ClassifySettings,
    callable_bases: int,
) -> tuple[pd.DataFrame, dict[str, Any]]:  # fmt: skip
    """SCORED, and the calibration's account. These steps need all the features, so they run a part at a time."""
    sample = _sample(evidence, "candidates", columns=["pos", "candidate", *MEDIAN_COLUMNS])[0]
    medians = sample_medians(sample[sample["candidate"]])
    own_networks = bundle.scan_checksum == evidence.scan_checksum
    model: Model = partial(real_probability, bundle, medians=medians) if own_networks else stored_probability
    calibration = _SelfCalibration(evidence, bundle, model, callable_bases) if settings.self_calibration else None
    contigs, rule = (
        pd.CategoricalDtype(list(evidence.scan["contigs"])),
        CandidateRule(**evidence.scan["candidate_rule"]),
    )

    def scored(chunk: pa.Table) -> pd.DataFrame:
        table = chunk.to_pandas(use_threads=False, split_blocks=True)
        table = table.assign(**drivers.match(table, rule, evidence.platform))
        table, candidate = table.assign(**_scores(table, model, calibration)), table["candidate"].to_numpy()
        failures = [
            Failure("LowQual", candidate & (table["qual"] < min_qual), f"QUAL under {min_qual:g}"),
            *hard_filters(table, candidate, evidence.platform, evidence.scan["assay"]),
            Failure("RefCall", ~candidate, "too few fragments"),
        ]
        flags = flagged(unflagged(table.index), failures)
        columns = {
            **flags,
            **suspicions(table, PLATFORMS[evidence.platform].long_reads),
            **_listings(table, panels),
            "chrom": table["chrom"].astype(contigs),
        }
        return SCORED.of(table.assign(**columns))

    calls = SCORED.of(_joined(evidence.map(scored, "candidates"), evidence.size("candidates")))
    account = calibration.account if calibration else {"used": False, "reason": "turned off", **_factors(_UNCHANGED)}
    demoted = (calls["qual"] < min_qual) & (calls["uncalibrated_qual"] >= np.float32(min_qual))
    return calls, {**account, "medians": medians, "calls_demoted": int(demoted.sum())}


def _joined(parts: Iterator[pd.DataFrame], size: int) -> pd.DataFrame:
    """Numbers go straight to their place, so that a genome's table is never held twice."""
    first, at = next(parts), 0
    numbers = {name: np.zeros(size, kind) for name, kind in first.dtypes.items() if isinstance(kind, np.dtype)}
    others: dict[str, list[pd.Series]] = {name: [] for name in first if name not in numbers}
    for part in chain([first], parts):
        for name, column in numbers.items():
            if (values := part[name].to_numpy()).any():  # untouched zeros, as of a missing normal, take no memory
                column[at : at + len(part)] = values
        for name, pieces in others.items():
            pieces.append(part[name])
        at += len(part)
    columns = {name: pd.concat(pieces, ignore_index=True) for name, pieces in others.items()}
    # Taking rows from text in many pieces would join it anew each time.
    text = {name: pd.array(to_arrow(column), dtype="str") for name, column in columns.items() if column.dtype == "str"}
    return pd.DataFrame(columns | text | {name: column[:at] for name, column in numbers.items()}, copy=False)


def phred(probability: np.ndarray) -> np.ndarray:
    """QUAL, rounded as it is written, so that the threshold and the VCF agree."""
    return np.round(-10 * np.log10(np.maximum(1 - probability, 10 ** (-MAX_QUAL / 10))), 2) + 0.0
