"""Text files, plain or compressed, as columns of lines."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats import bgzf
from somacall.progress import progress

_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_DOT, _NO_TEXT = pa.scalar(".", pa.large_string()), pa.scalar(None, pa.large_string())
BLOCK = 1 << 23


def compression(path: Path) -> str | None:
    """`bgzip`, `gzip` or None, by content. A bgzip file that lacks its end mark is refused."""
    with path.open("rb") as file:
        start = file.read(16)
        if start[:2] != b"\x1f\x8b":
            return None
        if start[12:14] != b"BC":
            return "gzip"
        file.seek(max(path.stat().st_size - len(bgzf.END), 0))
        if file.read() != bgzf.END:
            raise InputError(path, "the file is truncated: bgzip's end mark is missing", "Copy it again")
        return "bgzip"


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open UTF-8 text with any line ending; a byte that is not UTF-8 reads as U+FFFD."""
    if not path.is_file():
        raise InputError(path, "no such file, or not a regular one", "Check the path; a pipe cannot be used")
    opener = gzip.open if compression(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(path, "the compressed file is truncated or damaged", "Copy it again") from error


def text_blocks(path: Path, size: int = BLOCK) -> Iterator[str]:
    """Whole lines, about `size` characters at a time."""
    with open_text(path) as file, progress(f"Reading {path.name}", path.stat().st_size) as reach:
        while text := file.read(size) + file.readline():
            yield text
            reach(os.lseek(file.fileno(), 0, os.SEEK_CUR))


def line_blocks(path: Path, size: int = BLOCK) -> Iterator[tuple[pa.Array, NDArray[np.int64]]]:
    """Blocks of lines with their line numbers, less blank lines and those that start with `#`."""
    first = 1
    for text in text_blocks(path, size):
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text], pa.large_string()), "\n").values)
        keep = (to_numpy(pc.binary_length(lines)) > 0) & ~to_numpy(pc.starts_with(lines, "#"))
        if keep.any():
            yield lines.filter(keep), first + np.flatnonzero(keep)
        first += len(lines) - 1


def to_numpy(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def to_arrow(strings: object) -> pa.Array:
    """One array of strings from a pandas column, a list or Arrow's own kinds."""
    array = strings if isinstance(strings, pa.Array | pa.ChunkedArray) else pa.array(strings)
    array = array.cast(pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def line_bytes(lines: object) -> bytes:
    """Lines as one chunk of a file."""
    array = to_arrow(lines)
    whole = pa.LargeListArray.from_arrays([0, len(array)], array.cast(pa.large_binary()))
    return pc.binary_join(whole, pa.scalar(b"\n", pa.large_binary()))[0].as_py() + b"\n" if len(array) else b""


def element(lists: pa.Array, index: int | np.ndarray) -> pa.Array:
    """Each list's item at `index` (one number, or one for each list); null where there is none."""
    offsets = to_numpy(lists.offsets).astype(np.int64)
    at = offsets[:-1] + index
    return lists.values.take(pa.array(at, mask=(at >= offsets[1:]) | (at < offsets[:-1])))


def to_floats(strings: pa.Array) -> NDArray[np.float64]:
    """NaN where the text is not a number."""
    try:
        numbers = pc.if_else(pc.equal(strings, _DOT), _NO_TEXT, strings).cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(pc.match_substring_regex(strings, _NUMBER), strings, _NO_TEXT).cast(pa.float64())
    return np.array(to_numpy(numbers))


def to_whole(strings: pa.Array) -> NDArray[np.float64]:
    """NaN where the text is not plainly a whole number, 0 or more.

    1.000 may be one or a thousand, and a spreadsheet's 1.2E+08 has lost digits; R's 1.2e+08 has not.
    """
    numbers = to_floats(strings)
    plain = pc.ascii_is_decimal(strings).fill_null(False)
    if not pc.all(plain).as_py():
        plain = pc.match_substring_regex(strings, r"^(\+?\d+(\.00?)?|\d(\.\d+)?e\+0\d)$").fill_null(False)
    return np.where(to_numpy(plain) & (np.floor(numbers) == numbers) & (numbers < 2**53), numbers, np.nan)
