"""What the matched normal shows at the tumor's loci."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.pile import Pile
from somacall.kernels import kernel


@kernel
def commonest_nearby(pile: Pile, table: NDArray[np.void]) -> NDArray[np.int32]:
    """Per locus: the fragments with the commonest allele within one base of it, or of a long allele's start."""
    found = np.zeros(len(table), np.int32)
    events, order, starts = pile.events, pile.order, pile.starts
    for number, locus in enumerate(table):
        pos = locus["pos"]
        for near in range(pos - 1, pos + (1 if ev.is_long(locus) else max(locus["removed"], 1)) + 1):
            for slot in range(starts[near], min(starts[near + 1], starts[near] + 16)):  # a common one is among these
                change, agreeing = events[order[slot]]["change"], 0
                for other in range(slot, starts[near + 1]):
                    agreeing += events[order[other]]["change"] == change and ev.supports(events[order[other]])
                found[number] = max(found[number], agreeing)
    return found
