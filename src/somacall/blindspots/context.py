"""A variant's features: those of its sequence, of the tracks it lies in, and of its reads where known."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.blindspots.sequence import FEATURES, sequence_features
from somacall.blindspots.tracks import Track, read_track
from somacall.formats.alleles import normalize
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE

Features = dict[str, NDArray[np.float32]]
READ_FEATURES = ("depth", "fraction")


@dataclass(frozen=True)
class Context:
    reference: Reference
    tracks: dict[str, Track] = field(default_factory=dict)

    @classmethod
    def read(cls, reference: Reference, tracks: Mapping[str, Path]) -> "Context":
        return cls(reference, {name: read_track(path, reference) for name, path in tracks.items()})

    def features(self, variants: pd.DataFrame) -> Features:
        """For variants of plain bases on the reference's contigs, however they are aligned."""
        alleles = normalize(variants[ALLELE], self.reference)
        features = dict(zip(FEATURES, sequence_features(alleles, self.reference).T, strict=True))
        for name, track in self.tracks.items():
            features |= track.features(name, alleles)
        return features | {n: variants[n].to_numpy(np.float32) for n in READ_FEATURES if n in variants}
