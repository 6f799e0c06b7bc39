"""Tables that wait in a temporary file, so that a genome's rows are never all in memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
import pyarrow as pa


class Packed(NamedTuple):
    data: bytes
    size: int  # unpacked


def pack(table: pd.DataFrame) -> Packed:
    """Apart from `append`, so that a worker can do it."""
    plain = pickle.dumps(table, pickle.HIGHEST_PROTOCOL)
    return Packed(pa.compress(plain, "lz4", asbytes=True), len(plain))


class Spill:
    """The file has no name, so it goes with the process and nothing else can write to it. Forked workers may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="somacall-")  # noqa: SIM115
        self._places: list[tuple[int, int, int]] = []
        weakref.finalize(self, self._file.close)

    def append(self, table: Packed) -> None:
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
