"""Telling files apart by their content, without reading 150 GB."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

_BLOCK, _BLOCKS = 1 << 16, 256


def checksum(paths: Sequence[Path], whole: bool = False) -> str:
    """Of every byte if `whole` or up to 16 MB a file; else of its size and of blocks from its first byte to its last.

    In a compressed file an edit moves everything after it, so the blocks see it.
    """
    digest = hashlib.sha256()
    for path in paths:
        size = path.stat().st_size
        starts: Sequence[int] = range(0, size, _BLOCK)
        if not whole and len(starts) > _BLOCKS:
            starts = [number * (size - _BLOCK) // (_BLOCKS - 1) for number in range(_BLOCKS)]
        digest.update(size.to_bytes(8, "little"))
        with path.open("rb") as file:
            for start in starts:
                file.seek(start)
                digest.update(file.read(_BLOCK))
    return digest.hexdigest()[:32]
