"""What the error model needs of each allele: its molecules by base class, its context, and rival repeat lengths."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from somacall.evidence import error_classes as classes
from somacall.evidence import events as ev
from somacall.evidence.error_counts import slip_of
from somacall.evidence.fragments import ALT, Observations
from somacall.evidence.layout import RANK
from somacall.evidence.loci import Loci
from somacall.evidence.pile import Pile
from somacall.kernels import inline, kernel

# An entry of `support` is molecules << COUNT_SHIFT | shows the allele << ALT_SHIFT | base class.
ALT_SHIFT, COUNT_SHIFT = 6, 7
# `motif` is that of the first changed base, times 4, plus the new base. A rival is another length of the same
# repeat: the bases that it gains, and its molecules.
SITE_NAMES = ("motif", "unit", "tract", "rival_length", "rival_count", "next_rival_length", "next_rival_count")
_SITE = np.dtype([(name, "i4") for name in SITE_NAMES])
_REACH = 16  # bases that a rival may gain or lose


@inline
def _find_rivals(pile: Pile, locus: np.void, site: np.void, tallies: NDArray[np.int32]) -> None:
    tallies[:] = 0
    for index in pile.order[pile.starts[locus["pos"]] : pile.starts[locus["pos"] + 1]]:
        event = pile.events[index]
        gained = event["added"] - event["removed"]
        plain = not (event["added"] and event["removed"]) and abs(gained) <= _REACH
        if plain and ev.supports(event) and gained != locus["added"] - locus["removed"] and gained % site["unit"] == 0:
            tallies[gained + _REACH] += 1
    for slot, count in enumerate(tallies):
        if count > site["rival_count"]:
            site["next_rival_length"], site["next_rival_count"] = site["rival_length"], site["rival_count"]
            site["rival_length"], site["rival_count"] = slot - _REACH, count
        elif count > site["next_rival_count"]:
            site["next_rival_length"], site["next_rival_count"] = slot - _REACH, count


@kernel
def _describe(pile: Pile, loci: Loci, seen: Observations) -> tuple[NDArray[np.int32], NDArray[np.uint32], NDArray[Any]]:
    edges, sites = np.zeros(len(loci.table) + 1, np.int32), np.zeros(len(loci.table), _SITE)
    entries = np.empty((seen.last - seen.first).sum(), np.uint32)
    molecules, tallies, used = np.zeros(2 << ALT_SHIFT, np.int32), np.empty(2 * _REACH + 1, np.int32), 0
    for number, locus in enumerate(loci.table):
        site, pos, first = sites[number], locus["pos"], used
        substitution = ev.is_substitution(locus)
        for row in seen.rows[seen.first[number] : seen.last[number]]:
            entry = classes.base_class(pile.reads, pile.reads[row["read"]], pos, row["quality"])
            if not substitution:  # only the strand counts
                entry -= entry % classes.PER_STRAND
            entry |= (row["allele"] == ALT) << ALT_SHIFT
            if not molecules[entry]:
                entries[used], used = entry, used + 1
            molecules[entry] += 1
        for place in range(first, used):
            entry = entries[place]
            entries[place], molecules[entry] = molecules[entry] << COUNT_SHIFT | entry, 0
        edges[number + 1] = used
        new = RANK[loci.pool[locus["bases"]]] & 3 if locus["added"] else 0
        site["motif"] = 4 * classes.motif_at(pile.reference, pos) + new
        if not (locus["removed"] and locus["added"]):
            site["unit"], site["tract"], _ = slip_of(locus, loci.pool, pile.reference)
            _find_rivals(pile, locus, site, tallies)
    return edges, entries[:used], sites


def support_columns(pile: Pile, loci: Loci, seen: Observations) -> dict[str, Any]:
    """`unit` is 0 for an allele that is no plain insertion or deletion."""
    edges, entries, sites = _describe(pile, loci, seen)
    return {"support": pa.ListArray.from_arrays(edges, entries), **{name: sites[name].copy() for name in SITE_NAMES}}
