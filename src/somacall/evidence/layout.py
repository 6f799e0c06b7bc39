"""A window's own coordinates: the covered stretches laid end to end, so that gaps between them cost nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somacall.formats.intervals import Spans
from somacall.formats.reference import Reference
from somacall.kernels import kernel

MAX_INDEL = 550  # a duplication of 500 with untemplated bases; longer alleles are counted, not called
REACH = 800  # no read farther than this from a position has any bearing on it
MARGIN = 2000  # reference kept on both sides of the reads

N = 15
LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)  # BAM's base codes
CODES = bytes(bytes(LETTERS).index(c) if c in b"ACGT" else N for c in range(256))
RANK = np.array([{1: 0, 2: 1, 4: 2, 8: 3}.get(code, 4) for code in range(16)], np.uint8)  # A, C, G, T, other


@kernel
def _stretches(reads: NDArray[np.void], grid: int) -> NDArray[np.int64]:
    spans = np.empty((len(reads), 2), np.int64)
    count = 0
    for read in reads:
        if count == 0 or read["start"] - MARGIN > spans[count - 1, 1]:
            spans[count, 0] = spans[count, 1] = (read["start"] - MARGIN) // grid * grid
            count += 1
        if read["end"] + MARGIN > spans[count - 1, 1]:
            spans[count - 1, 1] = (read["end"] + MARGIN + grid - 1) // grid * grid
    return spans[:count]


@dataclass(frozen=True)
class Layout:
    """Stretches start and end on the grid, so a local position and its true one lie alike in their grid cell."""

    spans: NDArray[np.int64]
    offsets: NDArray[np.int64]  # where each stretch starts locally
    bases: NDArray[np.uint8]  # the reference, in BAM's codes

    @classmethod
    def around(cls, samples: list[NDArray[np.void]], reference: Reference, contig: str, grid: int) -> "Layout":
        spans = np.concatenate([_stretches(reads, grid) for reads in samples])
        starts, ends = np.sort(spans[:, 0]), np.sort(spans[:, 1])
        apart = starts[1:] > ends[:-1]
        spans = np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]])
        letters = bytearray().join(reference.fetch(contig, start, end) for start, end in spans.tolist())
        sizes = spans[:, 1] - spans[:, 0]
        return cls(spans, np.cumsum(sizes) - sizes, np.frombuffer(letters.translate(CODES), np.uint8))

    @property
    def reached(self) -> NDArray[np.int64]:
        """The stretches less the margins that no read's evidence gets to."""
        return self.spans + np.array([MARGIN - REACH, REACH - MARGIN])

    def local(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Positions between stretches go to the nearest end of one, where there are no reads."""
        stretch = np.maximum(np.searchsorted(self.spans[:, 0], positions, "right") - 1, 0)
        start, end = self.spans[stretch, 0], self.spans[stretch, 1]
        return np.clip(positions, start, end) - start + self.offsets[stretch]

    def first_inside(self, starts: NDArray[np.int64], ends: NDArray[np.int64], spans: Spans) -> NDArray[np.int64]:
        """Of each local stretch, the first position that lies in the true `spans`; -1 if none does."""
        true = self.true(starts)
        following = np.append(spans[:, 0], np.iinfo(np.int32).max)[np.searchsorted(spans[:, 1], true, "right")]
        first = starts + np.maximum(following - true, 0)
        return np.where(first < ends, first, -1)

    def true(self, positions: NDArray[np.integer]) -> NDArray[np.int64]:
        stretch = np.searchsorted(self.offsets, positions, "right") - 1
        return positions - self.offsets[stretch] + self.spans[stretch, 0]
