"""The record of a pipeline run: every expected sample with its state, and what lies behind its result."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_FROM_SUMMARY = ("version", "model", "platform", "settings", "qc")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(path: Path) -> dict[str, str]:
    """Of a file, or of each in a folder."""
    return {file.name: _sha256(file) for file in (sorted(path.iterdir()) if path.is_dir() else [path])}


def _result(sample: str, staged: dict[str, str]) -> dict[str, Any]:
    folder = Path(staged["results"])
    summary = json.loads((folder / f"{sample}.summary.json").read_text("utf-8"))
    return {
        **{key: summary[key] for key in _FROM_SUMMARY if key in summary},
        # An index changes whenever its reads do, and so stands in for a checksum of 150 GB.
        **{f"{role}_sha256": _sha256(Path(path)) for role, path in staged.items() if role.endswith("_index")},
        "results": _checksums(folder),
    }


def make_manifest(run: dict[str, Any], staged: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Add checksums to the pipeline's account of a run.

    Each of its `inputs` is `staged` at the path of that name. The argument `staged` gives, for each finished
    sample, the folder of its `results` and its `tumor_index` and `normal_index`.
    """
    samples = [
        sample | (_result(sample["sample"], staged[sample["sample"]]) if sample["state"] == "done" else {})
        for sample in run["samples"]
    ]
    return {
        "format": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "state": "complete" if all(sample["state"] == "done" for sample in samples) else "incomplete",
        **run,
        "inputs": [
            {"role": given["role"], "path": given["path"], "name": name, "sha256": checksum}
            for given in run["inputs"]
            for name, checksum in _checksums(Path(given["staged"])).items()
        ],
        "samples": samples,
    }
