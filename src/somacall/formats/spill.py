"""Tables that wait in a temporary file, so that a genome's rows are never all in memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.formats.text import to_arrow


class Compressed(NamedTuple):
    data: bytes
    size: int  # unpacked


def pack(table: pd.DataFrame) -> Compressed:
    """Apart from `append`, so that a worker can do it."""
    plain = pickle.dumps(table, pickle.HIGHEST_PROTOCOL)
    return Compressed(pa.compress(plain, "lz4", asbytes=True), len(plain))


class Spill:
    """The file has no name, so it goes with the process and nothing else can write to it. Forked workers may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="somacall-")  # noqa: SIM115
        self._places: list[tuple[int, int, int]] = []
        weakref.finalize(self, self._file.close)

    def append(self, table: Compressed) -> None:
        self._places.append((self._file.tell(), len(table.data), table.size))
        self._file.write(table.data)
        self._file.flush()

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> pd.DataFrame:
        start, packed, plain = self._places[number]
        return pickle.loads(pa.decompress(os.pread(self._file.fileno(), packed, start), plain, "lz4"))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return map(self.__getitem__, range(len(self)))


def joined(parts: Iterable[pd.DataFrame], most: int) -> pd.DataFrame:
    """`pd.concat` of `most` rows or fewer. Numbers go straight to their place, so the table is never held twice."""
    rest = iter(parts)
    first = next(rest)
    numbers = {name: np.empty(most, kind) for name, kind in first.dtypes.items() if isinstance(kind, np.dtype)}
    others = {name: list[pd.Series]() for name in first if name not in numbers}
    index, at = np.empty(most, np.int64), 0
    for part in chain([first], rest):
        index[at : at + len(part)] = part.index
        for name, column in numbers.items():
            column[at : at + len(part)] = part[name]
        for name, pieces in others.items():
            pieces.append(part[name].reset_index(drop=True))
        at += len(part)
    columns = {name: pd.concat(others.pop(name), ignore_index=True).array for name in list(others)}
    # Taking rows from text in many pieces would join it anew each time.
    text = {name: pd.array(to_arrow(column), dtype="str") for name, column in columns.items() if column.dtype == "str"}
    columns |= text | {name: column[:at] for name, column in numbers.items()}
    return pd.DataFrame({name: columns[name] for name in first}, index[:at], copy=False)
