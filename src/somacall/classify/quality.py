"""QUAL: the odds of the counts against the sample's errors, what the model makes of them, and one prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.filters import hard_filters
from somacall.classify.tables import SCORES
from somacall.classify.thresholds import ASSAY_LIMITS, DENSEST_PER_MB, KNOWN_FACTOR, MAX_QUAL, USUAL_PER_MB
from somacall.evidence.encoding import KINDS
from somacall.models import final
from somacall.models.bundle import Bundle
from somacall.models.count_odds import SampleErrors
from somacall.models.error_account import describe_errors
from somacall.models.mutation_rate import CLASSES, REFERENCE_PER_MB, Floats, Prior, classes_of
from somacall.models.odds import expit, within_counts
from somacall.presets import ASSAYS, PLATFORMS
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
        self._own_networks = bundle.scan_checksum == evidence.scan_checksum
        artifacts = bundle.card.get("artifacts_per_mb") if own_rate and self._own_networks else None
        self.prior = Prior(own_rate or REFERENCE_PER_MB, artifacts, model_follows=bool(own_rate))
        if calibrate and not evidence.scan["genotype_only"]:
            chunk, every = _sample(evidence, "pileup")
            sample = self.errors.table(chunk)
            sample = sample[sample["candidate"].to_numpy() & _unlisted(sample)]
            by_model, by_counts = self._log_odds(sample)
            for failure in hard_filters(sample, np.ones(len(sample), bool), evidence.platform, assay):
                by_model[failure.rows] = -np.inf
            megabases = max(callable_bases, 1) / 1e6
            usual = min(USUAL_PER_MB + ASSAY_LIMITS[assay].aimed_at / megabases, DENSEST_PER_MB)
            self.prior = self.prior.fitted(sample, by_model, by_counts, every, megabases, usual)

    def _log_odds(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """By the model and by the counts, at the model's mutation rate."""
        own, rates = self._own_networks, self.prior.per_mb
        by_model = final.model_log_odds(self.bundle, table, self.medians) if own else final.stored_log_odds(table)
        per_mb = np.where(table["length"] == 0, rates["snv"], rates["indel"])
        by_counts = final.at_reference_rate(table["count_odds"].to_numpy(), per_mb)
        shared_ends = ASSAYS[self._evidence.scan["assay"]].shared_ends
        return final.toward_counts(table, by_model, by_counts, shared_ends), by_counts

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        """SCORES, for candidates with their count odds and MATCHES."""
        by_model, by_counts = (np.where(table["candidate"], odds, -np.inf) for odds in self._log_odds(table))
        known = table["driver"].notna().to_numpy() | ~_unlisted(table)
        classes = classes_of(table)
        factor = np.where(known, KNOWN_FACTOR, self.prior.factors[classes])
        columns = {
            "qual": phred(self.prior.log_odds(classes, by_model, by_counts, factor)),
            "uncalibrated_qual": phred(within_counts(by_model, by_counts)),
            "count_qual": phred(by_counts + np.log(factor)),
        }
        return SCORES.of(table.assign(**columns))

    def account(self) -> dict[str, Any]:
        """The summary's `errors`, `normal_errors` and `calibration`."""
        long_reads = PLATFORMS[self._evidence.platform].long_reads
        models = zip(self._counts, (self.errors.tumor, self.errors.normal), strict=False)
        tumor, *normal = (describe_errors(*pair, long_reads) if self.calibrated else None for pair in models)
        given_at = self.prior.given_at
        rates = given_at * self.prior.factors
        calibration = {
            "used": self.calibrated,
            "reason": ", ".join(tumor["found"]) or "no unusual errors" if tumor else "errors were not measured",
            "mutations_per_mb": dict(zip(CLASSES, rates.round(3).tolist(), strict=True)),
            "rate_factors": {
                kind: round(rates[rows].sum() / given_at[rows].sum(), 4)
                for kind, rows in (("snv", slice(2)), ("indel", slice(2, None)))
            },
            "artifact_factors": dict(zip(KINDS, self.prior.artifact_factors.tolist(), strict=True)),
            "medians": self.medians,
        }
        return {"errors": tumor, "normal_errors": normal[0] if normal else None, "calibration": calibration}
