"""Errors and germline alleles, which are nearly all of a genome's rows. They wait on disk for the VCF."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify.origin import Origins
from somacall.classify.scoring import Scored
from somacall.classify.tables import DECISIONS
from somacall.classify.tallies import Tallies, is_record, tally
from somacall.formats.spill import Compressed, Spill, pack
from somacall.processes import in_parts
from somacall.store.evidence import Evidence

_NO_LATER_STEP = {"rescued": 0, "phase_set": None}


def _places(calls: pd.DataFrame) -> NDArray[np.int64]:
    return calls["chrom"].cat.codes.to_numpy(np.int64) << 32 | calls["pos"].to_numpy()


class Rejected:
    """Their records, and the `tallies` of all of them."""

    def __init__(self) -> None:
        self.tallies: Tallies = Counter()
        self._parts, self._spans = Spill(), list[tuple[int, int]]()

    def add(self, records: Compressed, places: NDArray[np.int64]) -> None:
        if len(places):
            self._parts.append(records)
            self._spans.append((places.min(), places.max()))

    def __len__(self) -> int:
        """The number of stretches."""
        return max(len(self._parts), 1)

    def stretch(self, number: int, others: pd.DataFrame) -> pd.DataFrame:
        """The records of one stretch of the genome in the VCF's order, with those of `others` that lie in it."""
        start, end = [-1, *sorted(first for first, _ in self._spans)[1:], 1 << 62][number : number + 2]
        near = [self._parts[n] for n, (first, last) in enumerate(self._spans) if first < end and start <= last]
        table = pd.concat(part[(_places(part) >= start) & (_places(part) < end)] for part in (others, *near))
        return table.iloc[np.lexsort((table.index, _places(table)))]


def set_aside(scored: Scored, origins: Origins, evidence: Evidence, min_qual: float) -> tuple[pd.DataFrame, Rejected]:
    """The rows that may be somatic, are drivers or are forced, with their origins; and the rest."""
    genotype_only = evidence.scan["genotype_only"]

    def split(number: int) -> tuple[pd.DataFrame, Tallies, Compressed, NDArray[np.int64]]:
        part = origins.added_to(scored.part(number).assign(part_of=None))
        open_ = part["state"].isin(["somatic", "undecided"]).to_numpy()
        rest = DECISIONS.of(part[~open_].assign(**_NO_LATER_STEP))
        records = rest[is_record(rest, genotype_only)]
        return part[open_], tally(rest, genotype_only, min_qual), pack(records), _places(records)

    rejected, kept = Rejected(), [origins.added_to(scored.held)]
    for part, tallies, records, places in in_parts(split, len(scored.parts), evidence.threads, "Filtering"):
        kept.append(part)
        rejected.tallies += tallies
        rejected.add(records, places)
    return pd.concat(kept).sort_index(), rejected
