"""Read ends that are not the molecule's own sequence: fold-backs, filled in by end repair, and chimeras."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import CLIP
from somacall.formats.records import REVERSE, base_at
from somacall.kernels import inline, kernel

_TAIL = 30  # aligned bases from an allele to the end of its read, at most; no more than these are compared
_STEM, _SEED = 5, 12  # bases before the allele that must pair, and all that must pair without a mismatch
_PROBE = 8
_LOOP = 150  # how far away the other arm may lie
_BESIDE, _CHIMERA = 12, 20  # from an allele to a clip; and the length of a clip that is suspect at either end
_COMPLEMENT = np.array([{1: 8, 2: 4, 4: 2, 8: 1}.get(code, 0) for code in range(16)], np.int64)


@inline
def _holds(bases: NDArray[np.uint8], seed: int, step: int) -> bool:
    """Whether the seed's last _PROBE bases occur, read against `step`. No branch, so many places go at once."""
    found = False
    for at in range(len(bases) - _PROBE + 1):
        here = True
        for offset in range(_PROBE):
            here &= bases[at + offset] == np.uint8(seed >> 4 * (offset if step > 0 else _PROBE - 1 - offset) & 15)
        found |= here
    return found


@kernel
def _folds(
    buffer: NDArray[np.uint8], reference: NDArray[np.uint8], read: np.void, pos: int, query: int, step: int
) -> bool:
    """Whether the read, from a stem before `query` to its end in the direction `step`, pairs with bases near `pos`."""
    tail = min(read["length"] - query if step > 0 else query + 1, _TAIL)
    stem = max(_STEM, _SEED - tail)
    first = query - step * stem
    if not (0 <= first < read["length"] and 0 <= query < read["length"]):
        return False
    seed = seen = 0
    for offset in range(_SEED):
        seed = seed << 4 | _COMPLEMENT[base_at(buffer, read, first + step * offset)]
    if not _holds(reference[pos - _LOOP : pos + _LOOP + 1], seed, step):
        return False
    for at in range(pos + step * _LOOP, pos - step * _LOOP, -step):
        seen = (seen << 4 | int(reference[at])) & (1 << 4 * _SEED) - 1
        if seen == seed:
            mismatches = 0
            for offset in range(_SEED, stem + tail):
                base = _COMPLEMENT[base_at(buffer, read, first + step * offset)]
                mismatches += base != reference[at - step * (offset - _SEED + 1)]
            if 10 * mismatches <= stem + tail - _SEED:
                return True
    return False


@inline
def folds_back(buffer: NDArray[np.uint8], reference: NDArray[np.uint8], read: np.void, event: np.void) -> bool:
    """Whether an allele lies in a read's tail that is the reverse complement of the reference nearby."""
    pos, query = event["pos"] + 0, event["query"] + 0
    if read["hi"] - pos - event["removed"] < _TAIL and _folds(buffer, reference, read, pos, query, np.int64(1)):  # type: ignore[arg-type]
        return True
    return pos - read["lo"] < _TAIL and _folds(buffer, reference, read, pos, query + event["added"] - 1, np.int64(-1))  # type: ignore[arg-type]


@inline
def clip_beside(events: NDArray[np.void], read: np.void, locus: np.void, suspect: bool) -> bool:
    """Whether a read is clipped right beside a locus. A `suspect` clip is long, or at the fragment's outer end."""
    if min(locus["pos"] - read["lo"], read["hi"] - locus["pos"] - locus["removed"]) > _BESIDE:
        return False
    for index in range(read["first_event"], read["last_event"]):
        clip = events[index]
        if clip["kind"] != CLIP:
            continue
        gap = clip["pos"] - locus["pos"] - locus["removed"] if clip["removed"] > 0 else locus["pos"] - clip["pos"] - 1
        outer = (clip["removed"] > 0) == (read["flag"] & REVERSE != 0)
        if gap <= _BESIDE and (not suspect or (read["clipped"] and (outer or clip["added"] >= _CHIMERA))):
            return True
    return False
