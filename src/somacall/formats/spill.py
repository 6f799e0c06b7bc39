"""Tables that wait in a temporary file, so that a genome's rows are never all in memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa


class Spill:
    """The file has no name, so it goes with the process and nothing else can write to it. Forked workers may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="somacall-")  # noqa: SIM115
        self._places: list[tuple[int, int, int]] = []
        weakref.finalize(self, self._file.close)

    def append(self, table: pd.DataFrame) -> None:
        plain = pickle.dumps(table, pickle.HIGHEST_PROTOCOL)
        packed = pa.compress(plain, "lz4")
        self._places.append((self._file.tell(), len(packed), len(plain)))
        self._file.write(packed)
        self._file.flush()

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> pd.DataFrame:
        start, packed, plain = self._places[number]
        return pickle.loads(pa.decompress(os.pread(self._file.fileno(), packed, start), plain, "lz4"))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return map(self.__getitem__, range(len(self)))
