"""How a consensus differs from the reference near its seed.

Exact matches are chained first, and the chain may jump ahead or back: a deletion or a duplication then costs little
whatever its length, and needs only its junction to be read. What lies between the matches is aligned base by base.
"""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import LONG_INDEL
from somacall.evidence.layout import MAX_INDEL, RANK, N
from somacall.evidence.rebuilding.changes import Change, Haplotype, as_array, left_aligned
from somacall.evidence.rebuilding.distance import Sequences, best_fits
from somacall.evidence.rebuilding.joining import INDEL_REACH, MOST_SLIDE
from somacall.kernels import inline, kernel

_SEARCHED = MAX_INDEL + 200  # reference bases on each side of the seed
_WORD = 12  # the shortest match
_MOST_MATCHES = 256
_FIRM_ANCHOR = 24  # matched bases that place one side of a long change even if the consensus strays beyond them
# Of the bases on each side of a long change, or of so many; fewer match in a chimera with another copy of a repeat.
_EXPLAINED, _SHORT_SIDE = 0.75, 100
_LONGEST_FOLD, _FOLD_ANCHOR = 250, 15  # a hairpin copies the new bases, and this many that seem to anchor them
_SLOTS = 4096
_FOLD_WORD, _FOLD_EDIT = 7, 15  # a hairpin's copy has at most one edit in so many bases
_JUMP_COST = np.append(1, 5 + np.log(np.arange(1, MAX_INDEL + 1)))  # by the distance between two matches' diagonals
_FAR = 1 << 20
_MISMATCH, _GAP_OPEN, _GAP_EXTEND = 4, 6, 1  # BWA-MEM's, so that changes are mostly spelled as databases have them
_START, _END, _DIAGONAL = range(3)  # a match: its span in the consensus, and what to add for the reference's
_Gap = tuple[int, int, int, int]
_NO_GAP = 0, 0, 0, 0


@inline
def _slot(word: int) -> int:
    return (word ^ word >> 12) % _SLOTS


@inline
def _keep(found: NDArray[np.int64], sizes: NDArray[np.int32], count: int, start: int, end: int, diagonal: int) -> None:
    """Add a match to the first `count`; when they are too many, in place of the shortest."""
    row = count
    if count == _MOST_MATCHES:
        shortest = sizes[0]
        for other in range(_MOST_MATCHES):
            shortest = min(shortest, sizes[other])
        row = shortest % _MOST_MATCHES if shortest // _MOST_MATCHES < end - start else -1
    if row >= 0:
        found[row, _START], found[row, _END], found[row, _DIAGONAL] = start, end, diagonal
        sizes[row] = (end - start) * _MOST_MATCHES + row


@kernel
def _matches(sequence: NDArray[np.uint8], reference: NDArray[np.uint8], first: int, last: int) -> NDArray[np.int64]:
    """The longest maximal exact matches, by their end in the sequence.

    A word's places are chained. In a repeat most of them only continue a match, as the base before is the same too;
    `unlike` leads past those.
    """
    heads, (earlier, unlike) = np.full(_SLOTS, -1, np.int32), np.empty((2, len(sequence)), np.int32)
    words, word, mask = np.empty(len(sequence), np.int64), 0, 4**_WORD - 1
    for at, base in enumerate(sequence):
        word = words[at] = (word << 2 | RANK[base]) & mask
        if at >= _WORD - 1:
            before = earlier[at] = heads[_slot(word)]
            alike = before >= _WORD and words[before] == word and sequence[before - _WORD] == sequence[at - _WORD]
            unlike[at], heads[_slot(word)] = unlike[before] if alike else before, at
    found, sizes, count, known = np.empty((_MOST_MATCHES, 3), np.int64), np.empty(_MOST_MATCHES, np.int32), 0, 0
    for pos in range(first, last):
        word, known = (word << 2 | RANK[reference[pos]] & 3) & mask, 0 if reference[pos] == N else known + 1
        at = heads[_slot(word)] if known >= _WORD else -1
        while at >= 0:
            start, end, diagonal = at + 1 - _WORD, at + 1, pos - at
            if words[at] != word or (start and known > _WORD and sequence[start - 1] == reference[pos - _WORD]):
                at = unlike[at]
                continue
            while end < len(sequence) and end + diagonal < last and sequence[end] == reference[end + diagonal]:
                end += 1
            _keep(found, sizes, count, start, end, diagonal)
            at, count = earlier[at], min(count + 1, _MOST_MATCHES)
    places, ordered = np.zeros(len(sequence) + 2, np.int64), np.empty((count, 3), np.int64)  # a counting sort
    for row in range(count):
        places[found[row, _END] + 1] += 1
    for end in range(len(sequence)):
        places[end + 1] += places[end]
    for row in range(count):
        for column in range(3):
            ordered[places[found[row, _END]], column] = found[row, column]
        places[found[row, _END]] += 1
    return ordered


@kernel
def _chain(matches: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows that explain most of the sequence with the fewest and shortest jumps, in order."""
    scores, highest, before = np.empty(len(matches)), np.empty(len(matches)), np.full(len(matches), -1)
    best = -1
    for row, (start, end, diagonal) in enumerate(matches):
        top = float(end - start)
        for other in range(row - 1, -1, -1):
            if highest[other] + end - start - 1 < top:  # nor can any row before it do better
                break
            jump = abs(diagonal - matches[other, _DIAGONAL])
            if jump <= MAX_INDEL and matches[other, _START] < start:
                score = scores[other] + end - max(start, matches[other, _END]) - _JUMP_COST[jump]
                if score > top or (score == top and before[row] >= 0):
                    top, before[row] = score, other
        scores[row] = top
        best = row if best < 0 or top > scores[best] else best
        highest[row] = scores[best]
    rows, first = np.empty(len(matches), np.int64), len(matches)
    while best >= 0:
        first -= 1
        rows[first], best = best, before[best]
    return rows[first:]


@inline
def _gap(left: NDArray[np.int64], right: NDArray[np.int64]) -> _Gap:
    """What lies between two matches: its span in the sequence, and in the reference, where it may run backwards."""
    resumed = max(right[_START], left[_END])
    return left[_END], resumed, left[_END] + left[_DIAGONAL], resumed + right[_DIAGONAL]


@kernel
def _anchors(matches: NDArray[np.int64], side: NDArray[np.int64], start: int, end: int, stray: int) -> bool:
    """Whether the matches `side` place the sequence from `start` to `end` firmly, and no other match does.

    So many `stray` bases lie beyond them.
    """
    matched = 0
    for row in side:
        matched += max(min(matches[row, _END], end) - max(matches[row, _START], start), 0)
    for row in range(len(matches)):
        if matches[row, _START] <= start + 1 and matches[row, _END] >= end - 1 and (len(side) > 1 or row != side[0]):
            return False
    return matched >= max(_WORD if stray <= 4 else _FIRM_ANCHOR, _EXPLAINED * min(end - start + stray, _SHORT_SIDE))


@kernel
def _may_fold_back(piece: NDArray[np.uint8], nearby: NDArray[np.uint8]) -> bool:
    """Whether enough of its words lie on the other strand nearby. An edit spoils at most a word's length of them."""
    if not _WORD <= len(piece) <= _LONGEST_FOLD:
        return False
    present, word, mask = np.zeros(4**_FOLD_WORD, np.bool_), 0, 4**_FOLD_WORD - 1
    for base in nearby:
        word = word << 2 | RANK[base] & 3
        present[word & mask] = True
    lacking = 0
    for place in range(len(piece)):
        word = word << 2 | 3 - RANK[piece[len(piece) - 1 - place]]
        lacking += place >= _FOLD_WORD - 1 and not present[word & mask]
    return lacking <= _FOLD_WORD * (len(piece) // _FOLD_EDIT)


def _folds_back(piece: NDArray[np.uint8], nearby: NDArray[np.uint8]) -> bool:
    """Whether the end of a sequence is a copy of the other strand nearby, as end repair makes from a hairpin."""
    if not _may_fold_back(piece, nearby):
        return False
    return best_fits(Sequences(8 // piece[::-1], np.array([0, len(piece)])), nearby)[0] <= len(piece) // _FOLD_EDIT


@kernel
def _span(sequence: NDArray[np.uint8], seed: int, reference: NDArray[np.uint8], pos: int) -> tuple[_Gap, _Gap]:
    """The gap that holds the difference at the seed, and one with its neighbours too; zeros if none can be trusted."""
    matches = _matches(sequence, reference, pos - _SEARCHED, pos + _SEARCHED)
    rows = _chain(matches)
    first, nearest, repeated = -1, np.inf, np.zeros(len(rows), np.int64)
    for link in range(len(rows) - 1):
        start, end, left, right = _gap(matches[rows[link]], matches[rows[link + 1]])
        repeated[link] = max(left - right, 0)
        away = max(start - seed, seed - end, 0)  # a duplication's seed may lie anywhere in its copies
        distance = away - 0.9 * min(away, repeated[link]) - min(max(end - start, abs(right - left)), MOST_SLIDE)
        if distance < nearest:
            first, nearest = link, distance
    if first < 0:
        return _NO_GAP, _NO_GAP
    last, core = first + 1, _gap(matches[rows[first]], matches[rows[first + 1]])
    if max(core[1] - core[0], abs(core[3] - core[2])) >= LONG_INDEL:
        head, tail = matches[rows[0], _START], matches[rows[-1], _END]
        before = min(matches[rows[first], _END], matches[rows[last], _START])
        if not _anchors(matches, rows[:last], head, before, head):
            return _NO_GAP, _NO_GAP
        if not _anchors(matches, rows[last:], core[1], tail, len(sequence) - tail):
            return _NO_GAP, _NO_GAP
    # A long duplication stands alone: any difference near its junction lies in one of its two copies.
    reach = INDEL_REACH + MOST_SLIDE if repeated[first] <= MOST_SLIDE else 0
    while first and matches[rows[first], _END] - matches[rows[first], _START] <= reach:
        if repeated[first - 1] > MOST_SLIDE:
            break
        first -= 1
    while last + 1 < len(rows) and matches[rows[last], _END] - matches[rows[last], _START] <= reach:
        if repeated[last] > MOST_SLIDE:
            break
        last += 1
    start, _, left, _ = _gap(matches[rows[first]], matches[rows[first + 1]])
    _, end, _, right = _gap(matches[rows[last - 1]], matches[rows[last]])
    return core, (start, end, left, right)


@kernel
def align(old: NDArray[np.uint8], new: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Gotoh's global alignment, as a row for each SNV, deletion and insertion: its spans in `old` and in `new`."""
    cost, deleting = np.empty((2, len(old) + 1, len(new) + 1), np.int32)  # at best; and ending in a deletion
    for j in range(len(new) + 1):
        cost[0, j], deleting[0, j] = _GAP_OPEN + _GAP_EXTEND * j if j else 0, _FAR
    for i, base in enumerate(old):
        above, here, was_deleting, now_deleting = cost[i], cost[i + 1], deleting[i], deleting[i + 1]
        for j in range(len(here)):  # apart from the insertions, a row's cells are worked out several at a time
            here[j] = now_deleting[j] = min(above[j] + _GAP_OPEN, was_deleting[j]) + _GAP_EXTEND
        for j in range(len(new)):
            here[j + 1] = min(here[j + 1], above[j] + _MISMATCH * (base != new[j]))
        opened = _FAR
        for j in range(len(here)):
            opened = min(opened, here[j] - _GAP_EXTEND * j)
            here[j] = min(here[j], opened + _GAP_OPEN + _GAP_EXTEND * j)
    rows, i, j = np.empty((len(old) + len(new), 4), np.int64), len(old), len(new)
    first = len(rows)
    while i or j:
        old_end, new_end, best = i, j, cost[i, j]
        if i and j and best == cost[i - 1, j - 1] + _MISMATCH * (old[i - 1] != new[j - 1]):
            i, j = i - 1, j - 1
            if old[i] == new[j]:
                continue
        else:
            down = best == deleting[i, j]
            while cost[i, j] + _GAP_OPEN + _GAP_EXTEND * (old_end - i + new_end - j) != best:
                i, j = i - down, j - (not down)
        first -= 1
        rows[first, 0], rows[first, 1], rows[first, 2], rows[first, 3] = i, old_end, j, new_end
    return rows[first:]


def pieces(reference: bytes, whole: Change) -> Haplotype:
    """The SNVs, deletions and insertions that a change comes to."""
    changes, limit, start, new = [], 0, whole.pos, whole.bases
    for first, last, new_first, new_last in align(as_array(reference[start : whole.end]), as_array(new)).tolist():
        changes.append(left_aligned(reference, Change(start + first, last - first, new[new_first:new_last]), limit))
        limit = changes[-1].end
    return tuple(changes)


def difference(sequence: NDArray[np.uint8], seed: int, reference: NDArray[np.uint8], pos: int) -> Change | None:
    """What differs at and near the seed, which lies at `seed` in the sequence and at `pos` in the reference."""
    (first, last, _, _), (start, end, left, right) = _span(sequence, seed, reference, pos)
    if not left or N in reference[min(left, right) : max(left, right)].tobytes():
        return None
    nearby, beyond = reference[pos - _SEARCHED : pos + _SEARCHED], _FOLD_ANCHOR if last - first >= _WORD // 4 else _FAR
    onwards, backwards = sequence[first : last + beyond], sequence[max(first - beyond, 0) : last]
    if _folds_back(onwards, nearby) or _folds_back(backwards, nearby):
        return None
    return Change(left, max(right - left, 0), sequence[start:end].tobytes() + reference[right:left].tobytes())
