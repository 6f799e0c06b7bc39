"""What the reads plainly show but is too long to call: long gaps, and places where many reads break off alike."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.layout import MAX_INDEL, N
from somacall.evidence.loci import CandidateRule
from somacall.evidence.pile import BACKWARD, FORWARD, Pile
from somacall.evidence.rebuilding.consensus import agreeing_clips
from somacall.evidence.rebuilding.seeds import clips_and_long_indels
from somacall.evidence.windows import Window
from somacall.formats.intervals import Spans, inside

_GAP_JITTER = 100  # how far apart reads may place one long gap
_CLIP_JITTER, _LONG_READ_CLIP_JITTER = 3, 20
_SHORTEST_CLIP, _SHORTEST_LONG_READ_CLIP = 25, 200
_BROKEN_READS, _BROKEN_SHARE = 5, 0.05


class _Finding(NamedTuple):
    pos: int  # the last aligned base before it
    end: int
    length: int | None  # None for a breakpoint
    alt_count: int
    normal_alt: int


def _heaps(events: NDArray[np.void], jitter: int, fewest: int) -> list[NDArray[np.int64]]:
    """Groups of `fewest` or more of these sorted events that lie within `jitter` of the first of them."""
    sizes, groups, free = np.searchsorted(events["pos"], events["pos"] + jitter, "right"), [], 0
    for first in np.flatnonzero(sizes - np.arange(len(events)) >= fewest).tolist():
        if first >= free:
            groups.append(np.arange(first, free := sizes[first]))
    return groups


def _by_kind(pile: Pile, long_reads: bool) -> dict[tuple[int, int], NDArray[np.int32]]:
    """The events that could count, by their kind and by the sign of a gap or the direction of a clip."""
    found = clips_and_long_indels(pile, _SHORTEST_LONG_READ_CLIP if long_reads else _SHORTEST_CLIP)
    events = pile.events[found]
    clip = events["kind"] == ev.CLIP
    sign = np.where(clip, events["removed"], np.sign(events["added"] - events["removed"]))
    wanted = clip | (np.maximum(events["added"], events["removed"]) > MAX_INDEL)
    return {(k, s): found[wanted & (events["kind"] == k) & (sign == s)] for k in (ev.INDEL, ev.CLIP) for s in (-1, 1)}


def _is_breakpoint(pile: Pile, clips: NDArray[np.int32], long_reads: bool, depth: int) -> bool:
    """Adapters and faded ends are clipped too, but not alike at one place in different molecules."""
    clip = pile.events[clips[0]]
    if N in pile.reference[clip["pos"] - _SHORTEST_CLIP : clip["pos"] + _SHORTEST_CLIP]:
        return False
    reads = pile.reads[pile.events["read"][clips if long_reads else agreeing_clips(pile, clips, _SHORTEST_CLIP)]]
    far_ends = reads["lo"] if clip["removed"] > 0 else reads["hi"]
    return len(set(reads["name"].tolist())) >= max(_BROKEN_READS, _BROKEN_SHARE * depth) and len(set(far_ends)) >= 3


def _plain_ones(window: Window, rule: CandidateRule, shared_ends: bool) -> Iterator[_Finding]:
    tumor, (in_tumor, *in_normal) = window.tumor, (_by_kind(pile, window.long_reads) for pile in window.piles)
    for (kind, sign), found in in_tumor.items():
        gap, events = kind == ev.INDEL, tumor.events[found]
        if shared_ends and not gap:  # primers are clipped alike
            continue
        jitter = _GAP_JITTER if gap else _LONG_READ_CLIP_JITTER if window.long_reads else _CLIP_JITTER
        for heap in _heaps(events, jitter, rule.min_alt if gap else _BROKEN_READS):
            middle = events[heap[len(heap) // 2]]
            pos, count = int(middle["pos"]), len(set(tumor.reads["name"][events["read"][heap]].tolist()))
            depth = tumor.coverage[pos - 1 : pos + 2, [FORWARD, BACKWARD]].sum(axis=1).max()
            if count < max(rule.min_alt, rule.min_fraction * depth):
                continue
            normal = window.normal.events["pos"][in_normal[0][kind, sign]] if window.normal else np.empty(0)
            normal_alt = int((abs(normal - pos) <= jitter).sum())
            if gap:
                end, length = pos + min(middle["removed"], MAX_INDEL), int(middle["added"] - middle["removed"])
                yield _Finding(pos - 1, end, length, count, normal_alt)
            elif _is_breakpoint(tumor, found[heap], window.long_reads, depth):
                yield _Finding(pos - sign, pos - sign + 1, None, count, normal_alt)


def oversized(window: Window, rule: CandidateRule, targets: Spans, shared_ends: bool) -> dict[str, Any]:
    """The columns of the `oversized` table, for a rebuilt window. `targets` are those of the whole contig."""
    found = sorted(_plain_ones(window, rule, shared_ends), key=lambda finding: finding.pos)
    pos, end = np.array([finding[:2] for finding in found], np.int64).reshape(-1, 2).T
    ours = inside(window.targets, window.layout.first_inside(pos, end, targets))
    columns = {
        name: [getattr(f, name) for f in compress(found, ours)] for name in ("length", "alt_count", "normal_alt")
    }
    return {"pos": window.layout.true(pos[ours]), **columns}
