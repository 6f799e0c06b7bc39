"""QUAL: the odds of the counts against the sample's errors, what the model makes of them, and one prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.filters import hard_filters
from somacall.classify.tables import SCORES
from somacall.classify.thresholds import ASSAY_LIMITS, KNOWN_FACTOR, MAX_QUAL
from somacall.models import final
from somacall.models.bundle import Bundle
from somacall.models.count_odds import SampleErrors
from somacall.models.error_account import describe_errors
from somacall.models.mutation_rate import CLASSES, REFERENCE_PER_MB, Floats, classes_of, fit_factors, rates_per_mb
from somacall.models.odds import expit
from somacall.presets import PLATFORMS
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import Evidence

_SAMPLE_ROWS = 200_000


def _sample(evidence: Evidence, having: str = "pos", columns: Sequence[str] | None = None) -> tuple[pa.Table, int]:
    """One in so many of the candidates with a number under `having`, drawn by position: alike for any shards."""
    every = int(np.isfinite(evidence.table("candidates", [having])[having].to_numpy()).sum()) // _SAMPLE_ROWS + 1

    def drawn(chunk: pa.Table) -> np.ndarray:
        return (chunk["pos"].to_numpy() * 2654435761 // 64 % every == 0) & np.isfinite(chunk[having].to_numpy())

    return evidence.select("candidates", drawn, columns), every


def _unlisted(table: pd.DataFrame) -> np.ndarray:
    return table["population_af"].isna().to_numpy() & ~plainly_in_normal(table)


def phred(log_odds: Floats) -> Floats:
    """QUAL, rounded as it is written, so that the threshold and the VCF agree."""
    return np.round(-10 * np.log10(np.maximum(1 - expit(log_odds), 10 ** (-MAX_QUAL / 10))), 2) + 0.0


class Quality:
    """What one sample's QUAL rests on. Without `calibrate`, that is the platform's errors and the model's rate."""

    def __init__(self, evidence: Evidence, bundle: Bundle, callable_bases: int, calibrate: bool) -> None:
        self._evidence, self.bundle, assay = evidence, bundle, evidence.scan["assay"]
        self.calibrated = calibrate and not evidence.outdated
        self._counts = evidence.error_counts() * self.calibrated
        self.errors = SampleErrors.fit(self._counts, evidence.platform)
        sample = _sample(evidence, columns=["pos", "candidate", *final.MEDIAN_COLUMNS])[0].to_pandas()
        self.medians = final.sample_medians(sample[sample["candidate"]])
        own_rate = bundle.card.get("prior_per_mb", {}).get(assay)
        # A lab's bundle is calibrated to the lab's samples, at a rate that it does not know.
        self.model_follows_rate = bool(own_rate)
        self.per_mb: dict[str, float] = own_rate or REFERENCE_PER_MB
        self.factors = np.ones(len(CLASSES))
        if calibrate and not evidence.scan["genotype_only"]:
            chunk, every = _sample(evidence, "pileup")
            sample = self.errors.table(chunk)
            rows = sample["candidate"].to_numpy() & _unlisted(sample)
            for failure in hard_filters(sample, rows, evidence.platform, assay):
                rows = rows & ~failure.rows
            sample, given_at = sample[rows], rates_per_mb(self.per_mb)
            log_odds, usual = final.within_counts(*self._log_odds(sample)), ASSAY_LIMITS[assay].usual_per_mb
            self.factors = fit_factors(sample, log_odds, every, callable_bases / 1e6, given_at, usual)

    def _log_odds(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """By the model and by the counts, at the model's mutation rate."""
        own = self.bundle.scan_checksum == self._evidence.scan_checksum
        by_model = final.model_log_odds(self.bundle, table, self.medians) if own else final.stored_log_odds(table)
        per_mb = np.where(table["length"] == 0, self.per_mb["snv"], self.per_mb["indel"])
        return by_model, final.at_reference_rate(table["count_odds"].to_numpy(), per_mb)

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        """SCORES, for candidates with their count odds and MATCHES."""
        by_model, by_counts = (np.where(table["candidate"], odds, -np.inf) for odds in self._log_odds(table))
        known = table["driver"].notna().to_numpy() | ~_unlisted(table)
        prior = np.log(np.where(known, KNOWN_FACTOR, self.factors[classes_of(table)]))
        columns = {
            "qual": phred(final.within_counts(by_model + prior * self.model_follows_rate, by_counts + prior)),
            "uncalibrated_qual": phred(final.within_counts(by_model, by_counts)),
            "count_qual": phred(by_counts + prior),
        }
        return SCORES.of(table.assign(**columns))

    def account(self) -> dict[str, Any]:
        """The summary's `errors`, `normal_errors` and `calibration`."""
        long_reads = PLATFORMS[self._evidence.platform].long_reads
        models = zip(self._counts, (self.errors.tumor, self.errors.normal), strict=False)
        tumor, *normal = (describe_errors(*pair, long_reads) if self.calibrated else None for pair in models)
        given_at = rates_per_mb(self.per_mb)
        rates = given_at * self.factors
        calibration = {
            "used": self.calibrated,
            "reason": ", ".join(tumor["found"]) or "no unusual errors" if tumor else "errors were not measured",
            "mutations_per_mb": dict(zip(CLASSES, rates.round(3).tolist(), strict=True)),
            "rate_factors": {
                kind: round(rates[rows].sum() / given_at[rows].sum(), 4)
                for kind, rows in (("snv", slice(2)), ("indel", slice(2, None)))
            },
            "medians": self.medians,
        }
        return {"errors": tumor, "normal_errors": normal[0] if normal else None, "calibration": calibration}
