"""Reading tables as people save them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.text import BLOCK, open_text, to_arrow, to_floats, to_whole

Columns = Mapping[str, Sequence[str]]  # each column's name, with the other names that it goes by
CellNamer = Callable[[list[str]], list[str] | None]
MISSING = ("", ".", "na", "n/a", "nan", "null", "none", "#n/a")
_SEPARATORS = "\t,;| "
_SPREADSHEET_ERROR = r"#(N/A|[A-Z/0]+[!?])"
_HEADER_WITHIN = 1000


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _places(cells: list[str], columns: Columns) -> dict[str, list[int]]:
    """Where each column is. Its own name goes before its aliases, and those go in order."""
    keys = [_key(cell) for cell in cells]
    best = {name: next((k for k in map(_key, [name, *more]) if k in keys), None) for name, more in columns.items()}
    return {name: [i for i, key in enumerate(keys) if key == found] for name, found in best.items() if found}


def _find_header(path: Path, required: Columns, name_cells: CellNamer | None) -> tuple[int, str, list[str]]:
    """The line number, separator and cells of the first line that names every required column."""
    with open_text(path) as file:
        lines = list(islice(iter(lambda: file.readline(BLOCK), ""), _HEADER_WITHIN))
    if any("\0" in line for line in lines):
        raise InputError(path, "not UTF-8 text", "Save it as CSV UTF-8 or as tab-separated UTF-8 text")
    nearest: Mapping[str, object] = {}
    for number, line in enumerate(lines, 1):
        for separator in sorted(_SEPARATORS, key=lambda mark: mark not in line):
            if separator == " " and (line.startswith("# ") or re.search("[\t,;|]", line)):
                continue
            cells = _cells(line[: csv.field_size_limit()], separator)
            found = _places(cells, required)
            if len(found) == len(required) and any(cells):
                return number, separator, cells
            if name_cells and not line.startswith("#") and (names := name_cells(cells)):
                return number, separator, names
            nearest = max(nearest, found, key=len)
    absent = ", ".join(name for name in required if name not in nearest)
    cause = f"there is no column named {absent}" if "".join(lines).strip() else "the file is empty"
    raise InputError(path, cause, f"Give a table whose header row names {', '.join(required)}")


def read_table(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    keep_others: bool = False,
    name_cells: CellNamer | None = None,
    comments: dict[int, list[str]] | None = None,
) -> pd.DataFrame:
    """The named columns as stripped text, indexed by line number; an absent optional column is left out.

    Case, spaces and punctuation in names do not matter. Rows above the header, blank rows, rows that
    start with `#` and repeats of the header are skipped. `keep_others` adds the rest under their own names.
    Where a table may lack its header, `name_cells` tells a row of data by giving names to its cells.
    `comments` is filled with the cells of the skipped rows that start with `#`, by line.
    """
    number, separator, cells = _find_header(path, required, name_cells)
    places = _places(cells, {**required, **(optional or {})})
    for name, found in places.items():
        if len(found) > 1:
            raise InputError(path, f"line {number} names the column {name} twice", "Remove one of the two")
    names = {found[0]: name for name, found in places.items()}
    if keep_others:
        names |= {i: cell for i, cell in enumerate(cells) if i not in names and cell and cell not in places}
    chunks = [_tidy(path, chunk, cells, names, comments) for chunk in _chunks(path, number, separator, len(cells))]
    return pd.concat(chunks).rename_axis("line")


def _chunks(path: Path, header_line: int, separator: str, width: int) -> Iterator[pd.DataFrame]:
    with open_text(path) as file:
        for _ in range(header_line - 1):
            file.readline()
        try:
            # Reading from the header row on, with a spare column, keeps pandas from guessing an index.
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),
                dtype="str",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                # A stray quote in a tab-separated annotation must not swallow the rows after it.
                quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL,
                chunksize=max(4_000_000 // width, 1),
            ):
                yield chunk.set_axis(chunk.index + header_line)
        except pd.errors.ParserError as error:
            if found := re.search(r"in line (\d+)", str(error)):
                raise _too_wide(path, int(found[1]) + header_line - 1) from error
            raise InputError(path, "a quotation mark is never closed", "Close it or remove it") from error


def _too_wide(path: Path, line: int) -> InputError:
    cause = f"line {line} has more cells than the header"
    return InputError(path, cause, "Remove the extra cell, or quote a value that holds the separator")


def _unquoted(cells: pd.Series) -> pd.Series:
    cells = cells.fillna("").str.strip()
    if cells.str.startswith('"').any():
        cells = cells.str.replace(r'^"(.*)"$', r"\1", regex=True).str.strip()
    return cells


def _tidy(
    path: Path, chunk: pd.DataFrame, header: list[str], names: dict[int, str], comments: dict[int, list[str]] | None
) -> pd.DataFrame:
    table = pd.DataFrame({name: _unquoted(chunk[place]) for place, name in names.items()})
    is_header = (table == [header[place] for place in names]).all(axis=1)
    first = _unquoted(chunk[0])
    comment = first.str.startswith("#") & ~first.str.fullmatch(_SPREADSHEET_ERROR)
    if names.get(0) == "sample":  # labs number their samples #1, #2
        comment &= ~(first.str.match(r"#\d") & (_unquoted(chunk[1]) != ""))
    if comments is not None:
        comments |= {line: _unquoted(row).tolist() for line, row in chunk[comment & ~is_header].iterrows()}
    keep = (table != "").any(axis=1) & ~is_header & ~comment
    if (wide := keep & (_unquoted(chunk[len(header)]) != "")).any():
        raise _too_wide(path, wide.idxmax())
    for name in table:
        if (garbled := keep & table[name].str.contains("\ufffd", regex=False)).any():
            raise InputError(path, f"line {garbled.idxmax()}: {name} is not UTF-8 text", "Save the file as UTF-8")
    return table[keep]


def number_column(
    path: Path, table: pd.DataFrame, name: str, whole: bool = False, allow_missing: bool = False
) -> NDArray[np.float64] | NDArray[np.int64]:
    """A column of `read_table` as numbers. `whole` ones are 0 or more, and int64 unless NaN is allowed."""
    values = (to_whole if whole else to_floats)(to_arrow(table[name]))
    good = np.isfinite(values)
    if allow_missing:
        good |= table[name].str.lower().isin(MISSING).to_numpy()
    if not good.all():
        row = int(np.argmin(good))
        cause = f"line {table.index[row]}: {name} is {table[name].iloc[row][:40]!r}"
        kind = "a whole number, 0 or more, in digits alone" if whole else "a number, with a point for decimals"
        raise InputError(path, cause, f"Write {kind}")
    return values.astype(np.int64) if whole and not allow_missing else values
