"""Finding the commands' outputs under the folders that a report is made from."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from somacall.errors import InputError

NEWEST_FORMAT = 1
# Each kind's file, and keys that tell it from another program's file of the same name.
KINDS = {
    "calls": ("*.summary.json", {"sample", "funnel", "qc"}),
    "purity": ("purity.json", {"purity", "purity_method"}),
    "model": ("card.json", {"encoder", "metrics"}),
    "comparison": ("summary.json", {"truth", "query", "strata"}),
    "validation": ("*.validation.json", {"sample", "sensitivity", "false_calls"}),
    "blindspots": ("metrics.json", {"metric", "pipelines"}),
    "refilter_training": ("refilter_training.json", {"cutoffs", "metrics"}),
    "refilter": ("refilter_summary.json", {"cutoffs", "samples"}),
}
_PREDICTIONS = "predictions.tsv"
_TEXT_COLUMNS = (
    "chrom", "ref", "alt", "name", "filter", "record", "gene", "query", "transcript", "consequence", "impact", "exon",
    "hgvs_c", "hgvs_p", "protein_change", "driver", "state", "copy_number_status", "note",
)  # fmt: skip


@dataclass(frozen=True)
class Output:
    name: str  # a sample's, or else the folder's; no two outputs of a kind share one
    path: Path
    content: dict[str, Any]

    def beside(self, name: str) -> Path:
        """Another file of the same result. A sample's files begin with its name."""
        return self.path.with_name(f"{self.content['sample']}.{name}" if "sample" in self.content else name)

    def table(self, name: str) -> pd.DataFrame:
        """A table of the same result; empty if it was not copied along. A blank cell of text is ""."""
        if not self.beside(name).is_file():
            return pd.DataFrame()
        text = dict.fromkeys(_TEXT_COLUMNS, "str")
        table = pd.read_csv(self.beside(name), sep="\t", dtype=text, keep_default_na=False, na_values=[""])
        for column in {"name", "driver", "gene"}.intersection(table):  # users' text, as `write_tsv` made it inert
            table[column] = table[column].str.replace(r"^'(\s*[=+\-@])", r"\1", regex=True)
        return table.fillna({column: "" for column in text if column in table})


def read_output(path: Path, keys: set[str]) -> dict[str, Any] | None:
    """A JSON file's content, or None if it is not the one that has these keys."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(path, "not complete JSON", "Copy it again, or run the command that wrote it again") from error
    if not isinstance(content, dict) or not keys <= content.keys():
        return None
    if (version := content.get("format", 1)) > NEWEST_FORMAT:
        raise InputError(path, f"its format, {version}, is newer than this somacall's", "Upgrade somacall")
    return content


def _files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links are followed, and each folder is seen once. Unfinished and superseded results are not results."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path.name == "superseded" and (folder / "pipeline_info").is_dir()):
            yield from _files(path, visited)


def _named(found: list[tuple[Path, dict[str, Any]]]) -> list[Output]:
    names = [content.get("sample", path.absolute().parent.name) for path, content in found]
    times = Counter(names)
    return [
        Output(name if times[name] == 1 else f"{name} ({path.parent})", path, content)
        for name, (path, content) in zip(names, found, strict=True)
    ]


def find_outputs(folders: Sequence[Path]) -> dict[str, list[Output]]:
    """Every output in or under the folders, by kind: those of KINDS, and `predictions`."""
    visited: set[Path] = set()
    found: dict[str, list[tuple[Path, dict[str, Any]]]] = {kind: [] for kind in (*KINDS, "predictions")}
    for path in (path for folder in folders for path in _files(folder, visited)):
        if path.name == _PREDICTIONS and path.with_name("genes.tsv").is_file():
            found["predictions"].append((path, {}))
        for kind, (pattern, keys) in KINDS.items():
            if fnmatchcase(path.name, pattern) and (content := read_output(path, keys)):
                found[kind].append((path, content))
    return {kind: sorted(_named(outputs), key=lambda output: output.name) for kind, outputs in found.items()}
