"""A context model's recall at hotspots and over targets, probed with made-up mutations."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.blindspots.context import Context
from somacall.blindspots.model import ContextModel
from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE

_PROBES = 100_000  # in all, unless there are more targets than that
_SPACING = 10  # the closest that they lie
_TRANSITIONS = {"A": "G", "C": "T", "G": "A", "T": "C"}


@dataclass(frozen=True)
class ContextRecall:
    model: ContextModel
    context: Context

    @classmethod
    def load(cls, folder: Path, reference: Reference, tracks: Mapping[str, Path]) -> "ContextRecall":
        model = ContextModel.load(folder)
        if model.metric != "recall" or len(model.pipelines) > 1:
            cause = f"it models the {model.metric} of {', '.join(model.pipelines)}"
            raise InputError(folder, cause, "Fit a model of recall to one --query")
        return cls(model, model.context(reference, tracks))

    def of_variants(self, variants: pd.DataFrame) -> NDArray[np.float64]:
        """NaN where the model cannot tell. A site without alleles stands for its transition."""
        variants = variants[ALLELE].reset_index(drop=True)
        bare = variants["ref"] == ""
        variants.loc[bare, ["ref", "alt"]] = self._probes_at(variants[bare], "snv")[["ref", "alt"]]
        known = variants[variants["chrom"].isin(self.context.reference.lengths)]
        recall = next(self.model.chances(self.context, known))["recall"]
        return recall.reindex(variants.index).to_numpy(float)

    def of_targets(self, targets: pd.DataFrame, kind: str) -> NDArray[np.float64]:
        """The mean over evenly spaced transitions, or deletions of one base."""
        start, length = targets["start"].to_numpy(), (targets["end"] - targets["start"]).to_numpy()
        counts = np.maximum(length // max(length.sum() // _PROBES, _SPACING), 1)
        target = np.repeat(np.arange(len(targets)), counts)
        share = (np.arange(len(target)) - (np.cumsum(counts) - counts)[target] + 0.5) / counts[target]
        pos = start[target] + (share * length[target]).astype(np.int64)
        probes = self._probes_at(pd.DataFrame({"chrom": targets["chrom"].array[target], "pos": pos}), kind)
        return pd.Series(self.of_variants(probes)).groupby(target).mean().to_numpy()

    def _probes_at(self, places: pd.DataFrame, kind: str) -> pd.DataFrame:
        reference = self.context.reference
        pairs = pd.Series(
            [
                reference.fetch(chrom, pos, pos + 2).decode() if chrom in reference.lengths else "NN"
                for chrom, pos in zip(places["chrom"].tolist(), places["pos"].tolist(), strict=True)
            ],
            places.index,
            "str",
        )
        base = pairs.str[:1]
        if kind == "snv":
            return places.assign(ref=base, alt=base.replace(_TRANSITIONS))
        # In a gap a deletion could be moved left without end.
        return places.assign(ref=pairs.mask(pairs.str.contains("N"), base), alt=base)
