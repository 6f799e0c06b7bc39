"""How likely a real allele's reads in the matched normal are under each origin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from somacall.verdict.hypotheses import ARTIFACT_FRACTIONS, EFFICIENCIES, SOMATIC, Cause, mixture, read_weight
from somacall.verdict.sites import Floats, Ints, column

# An error's fraction in a normal: of an SNV, of an indel, and of an indel in a repeat of eight copies.
_BACKGROUND = {"illumina": (0.002, 0.001, 0.01), "hifi": (0.002, 0.004, 0.03), "ont": (0.008, 0.01, 0.06)}
_BACKGROUND_SPREAD = ((0.3, 0.45), (1.0, 0.4), (3.0, 0.15))

# A somatic allele's fraction in the normal over that in the tumor. One allele may differ from the
# sample, as when it arose in the blood or the field before the tumor did.
_TUMOR_IN_NORMAL = np.concatenate([[0, 0.01], np.arange(2, 61, 2) / 100])
_OWN_TUMOR_IN_NORMAL, _OWN_SHARE = (0.05, 0.12, 0.25), 0.05


@dataclass(frozen=True)
class NormalReads:
    """Counts, scaled down at great depth as the tumor's are."""

    alt: Floats
    ref: Floats
    tumor_alt: Floats
    tumor_ref: Floats
    background: Floats

    @classmethod
    def of(cls, real: pd.DataFrame, kind: Ints, platform: str) -> "NormalReads":
        counts = []
        for alt_name, depth_name in (("normal_alt", "normal_depth"), ("alt_count", "depth")):
            alt, depth = column(real, alt_name), column(real, depth_name)
            counts += [alt * read_weight(depth), np.maximum(depth - alt, 0) * read_weight(depth)]
        repeats = np.where(kind == 2, np.clip(column(real, "repeat_copies", 8, np.float32) / 8, 0.5, 2), 1)
        usual = np.array(_BACKGROUND[platform])[kind] * repeats
        given = column(real, "normal_error", np.nan, np.float32)
        return cls(*counts, np.where(np.isnan(given), usual, np.clip(given, 5e-4, 0.25)))  # type: ignore[call-arg]

    def _at(self, fraction: Floats) -> Floats:
        """The likelihood of fractions, in columns, over that of the observed one."""
        alt, ref = self.alt[:, None], self.ref[:, None]
        seen = alt / np.maximum(alt + ref, 1e-9)
        fraction = np.clip(fraction, 1e-4, 0.99)
        fit = alt * np.log(fraction) + ref * np.log1p(-fraction) - xlogy(alt, seen) - xlog1py(ref, -seen)
        return np.exp(np.maximum(fit, -200))

    def _somatic(self, shares: Floats) -> Floats:
        from_tumor = (self.tumor_alt / np.maximum(self.tumor_alt + self.tumor_ref, 1e-9))[:, None] * shares
        background = self.background[:, None]
        return np.sum(
            [weight * self._at(from_tumor + times * background) for times, weight in _BACKGROUND_SPREAD], axis=0
        )

    def _artifact(self) -> Floats:
        """About the fraction that the tumor shows."""
        fit = np.outer(self.tumor_alt, np.log(ARTIFACT_FRACTIONS))
        fit += np.outer(self.tumor_ref, np.log1p(-ARTIFACT_FRACTIONS))
        weight = np.exp(fit - fit.max(axis=1, keepdims=True))
        return (weight * self._at(ARTIFACT_FRACTIONS)).sum(axis=1) / weight.sum(axis=1)

    def joint(self, tumor: Floats, copies: Ints, tumor_in_normal: float) -> Floats:
        """Both samples' likelihood by allele and cause, from the tumor's by allele, efficiency and cause.

        Poor efficiency explains a germline allele's few reads in the normal only if the tumor shows it too.
        """
        joint = tumor.sum(axis=1)
        half, whole = self._at(EFFICIENCIES / 2), self._at(EFFICIENCIES)
        single = np.where(copies[:, None] == 1, whole + 0.01 * half, half)
        joint[:, Cause.HETEROZYGOUS] = (tumor[:, :, Cause.HETEROZYGOUS] * single).sum(axis=1)
        joint[:, Cause.HOMOZYGOUS] = (tumor[:, :, Cause.HOMOZYGOUS] * whole).sum(axis=1)
        own = np.full(len(_OWN_TUMOR_IN_NORMAL), _OWN_SHARE / len(_OWN_TUMOR_IN_NORMAL))
        somatic = self._somatic(np.array([tumor_in_normal, *_OWN_TUMOR_IN_NORMAL])) @ np.array([1 - _OWN_SHARE, *own])
        joint[:, SOMATIC] *= somatic[:, None]
        joint[:, Cause.ARTIFACT] *= self._artifact()
        return joint

    def tumor_in_normal(self, tumor: Floats, copies: Ints, prior: Floats) -> float:
        """The sample's share of tumor in the normal, relative to the tumor sample; 0 unless it is clear."""
        joint, alone = self.joint(tumor, copies, 0.0), tumor[:, :, SOMATIC].sum(axis=1)
        scores = []
        for somatic in self._somatic(_TUMOR_IN_NORMAL).T:
            joint[:, SOMATIC] = alone * somatic[:, None]
            scores.append(np.log(joint @ mixture(joint, prior, rounds=15)).sum())
        return float(_TUMOR_IN_NORMAL[np.argmax(scores)]) if max(scores) > scores[0] + 5 else 0.0
