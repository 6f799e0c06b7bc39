"""A CRAM's index and the headers of its containers: where reads lie and how many, with nothing decoded."""

import struct
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.formats.text import open_text

SLICE = np.dtype([(name, "i8") for name in ("contig", "start", "span", "container", "offset", "size")])
UNPLACED, SEVERAL_CONTIGS = -1, -2
_FIRST_CONTAINER = 26  # it holds the header
_COMPARED = 16


class Container(NamedTuple):
    contig: int
    reads: int
    reads_before: int
    slices: dict[int, int]  # each one's offset and size
    end: int


def read_index(path: Path) -> NDArray[np.void]:
    """A row for each contig of each slice, in the order of the file. Starts count from 0."""
    with open_text(path) as file:
        slices = np.array(file.read().split(), np.int64).view(SLICE)
    slices["start"] -= 1
    return slices[np.lexsort((slices["offset"], slices["container"]))]


def _integer(file: BinaryIO, wide: bool = False) -> int:
    """ITF8, or if wide LTF8: as many bytes follow as the first has leading ones."""
    first = file.read(1)[0]
    more = min(8 - (first ^ 0xFF).bit_length(), 8 if wide else 4)
    value = (first & 0xFF >> more) << 8 * more | int.from_bytes(file.read(more))
    if wide or more < 4:
        return value
    return ((value >> 8 << 4 | value & 15) ^ 1 << 31) - (1 << 31)


def read_container(file: BinaryIO, start: int) -> Container:
    """A ValueError if none starts there."""
    file.seek(4)
    version = file.read(1)[0]
    file.seek(start)
    try:
        (size,) = struct.unpack("<I", file.read(4))
        contig, _, _, reads = (_integer(file) for _ in range(4))
        before, _, _ = _integer(file, version > 2), _integer(file, True), _integer(file)
        offsets = [_integer(file) for _ in range(min(_integer(file), 1 << 16))]
    except (IndexError, struct.error) as error:
        raise ValueError(f"the file ends within a container's header at {start}") from error
    if version > 2:
        length = file.tell() - start
        file.seek(start)
        if zlib.crc32(file.read(length)) != int.from_bytes(file.read(4), "little"):
            raise ValueError(f"no container starts at {start}")
    slices = dict(zip(offsets, np.diff([*offsets, size]).tolist(), strict=True))
    return Container(contig, reads, before, slices, file.tell() + size)


def index_fits(path: Path, slices: NDArray[np.void]) -> bool:
    """The index of an earlier copy would hide reads. Slices must lie where it says, and placed reads end with it."""
    some = np.r_[slices[:: len(slices) // _COMPARED + 1], slices[-1:]]
    try:
        with path.open("rb") as file:
            container = read_container(file, _FIRST_CONTAINER)
            for contig, _, _, start, offset, size in some.tolist():
                container = read_container(file, start)
                if container.contig not in (contig, SEVERAL_CONTIGS) or container.slices.get(offset) != size:
                    return False
            return container.end == path.stat().st_size or read_container(file, container.end).contig == UNPLACED
    except (OSError, ValueError):
        return False


def is_sorted(slices: NDArray[np.void]) -> bool:
    """As far as the index shows; samtools indexes some CRAMs that are not."""
    placed = slices[slices["contig"] >= 0]
    same = np.diff(placed["contig"]) == 0
    together = not len(placed) or (~same).sum() + 1 == len(np.unique(placed["contig"]))
    return bool(together and (np.diff(placed["start"])[same] >= 0).all())
