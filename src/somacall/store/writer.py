"""Writing an evidence folder: Parquet tables, described by scan.json."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from somacall.evidence.encoding import ENCODER_VERSION
from somacall.formats.outputs import write_json
from somacall.store.checksums import checksum
from somacall.store.schemas import DESCRIPTION, FORMAT_VERSION, SCHEMAS

_ROW_GROUP = 50_000


class EvidenceWriter(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._waiting: dict[str, list[pa.Table]] = {name: [] for name in SCHEMAS}
        options = {"compression": "lz4", "use_dictionary": ["chrom"], "write_statistics": ["chrom", "pos"]}
        self._files = {
            name: self.enter_context(
                pq.ParquetWriter(folder / f"{name}.parquet", schema, write_page_checksum=True, **options)
            )
            for name, schema in SCHEMAS.items()
        }

    def add(self, name: str, tables: list[pa.Table]) -> None:
        waiting = self._waiting[name]
        waiting += tables
        if sum(map(len, waiting)) >= _ROW_GROUP:
            self._flush(name)
        elif len(waiting) > 50:  # each table costs kilobytes, however few its rows
            waiting[:] = [pa.concat_tables(waiting).combine_chunks()]

    def _flush(self, name: str) -> None:
        if self._waiting[name]:
            self._files[name].write_table(pa.concat_tables(self._waiting[name]).combine_chunks())
            self._waiting[name] = []

    def finish(
        self,
        scan: dict[str, Any],
        shard: tuple[int, int],
        tallies: dict[str, Any],
        forced: pd.DataFrame,
        targets: pd.DataFrame,
        errors: NDArray[np.int64],
    ) -> None:
        for name, file in self._files.items():
            self._flush(name)
            file.close()
        forced.to_parquet(self._folder / "forced.parquet", index=False)
        targets.to_parquet(self._folder / "targets.parquet", index=False)
        sample, cell = np.nonzero(errors)
        counts = pa.table({"sample": sample, "cell": cell, "count": errors[sample, cell]})
        pq.write_table(counts, self._folder / "errors.parquet")
        sizes = {path.name: path.stat().st_size for path in sorted(self._folder.glob("*.parquet"))}
        description = {"format": FORMAT_VERSION, "encoder": ENCODER_VERSION, "shard": shard, "sizes": sizes}
        description["checksums"] = {name: checksum([self._folder / name]) for name in sizes}
        write_json(self._folder / DESCRIPTION, {**description, **tallies, "scan": scan})
