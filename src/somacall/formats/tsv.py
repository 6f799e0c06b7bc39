"""Writing tables that are safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from somacall.formats.text import line_bytes, to_arrow, to_floats

_ROWS_WRITTEN = 250_000  # at a time


def _inert(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.replace(r"[\t\r\n]", " ", regex=True)
    formula = text.str.contains(r"^\s*[=+\-@].").to_numpy(bool, copy=True)
    formula[formula] = np.isnan(to_floats(to_arrow(text[formula])))
    text = text.mask(formula, "'" + text)
    return text.mask(text.str.contains('"'), '"' + text.str.replace('"', '""') + '"')


def _spelled(column: pd.Series, float_format: str) -> pa.Array:
    """Each distinct value is spelled once, which makes a genome's table several times quicker than `to_csv`."""
    if pd.api.types.is_integer_dtype(column):
        return to_arrow(column).fill_null("")
    codes, distinct = column.factorize()
    text = [float_format % value for value in distinct] if column.dtype.kind == "f" else _inert(pd.Series(distinct))
    return to_arrow(text).take(pa.array(codes, mask=codes < 0)).fill_null("")


def write_tsv(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame], float_format: str = "%.6g") -> None:
    """Write a table, or its parts, without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with path.open("wb") as file:
        for part in [table] if isinstance(table, pd.DataFrame) else table:
            if not file.tell():
                file.write(line_bytes(["\t".join(_inert(pd.Series(part.columns)))]))
            for start in range(0, len(part), _ROWS_WRITTEN):
                cells = (_spelled(cell, float_format) for _, cell in part.iloc[start : start + _ROWS_WRITTEN].items())
                file.write(line_bytes(pc.binary_join_element_wise(*cells, to_arrow(["\t"])[0])))
