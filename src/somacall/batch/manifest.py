"""The record of a pipeline run: every expected sample with its state, and what lies behind its result."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_FROM_SUMMARY = ("version", "model", "platform", "settings", "qc")


def _sha256(*paths: Path) -> str:
    """Of the files' bytes, one file after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _checksums(path: Path) -> dict[str, str]:
    """Of a file, or of each in a folder. Azure keeps a hidden marker in a folder, which is no part of it."""
    return {file.name: _sha256(file) for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])}


def _result(sample: str, staged: dict[str, list[str]]) -> dict[str, Any]:
    folder = Path(staged["results"][0])
    summary = json.loads((folder / f"{sample}.summary.json").read_text("utf-8"))
    return {
        **{key: summary[key] for key in _FROM_SUMMARY if key in summary},
        # An index changes whenever its reads do, and so stands in for a checksum of 150 GB.
        **{f"{role}_sha256": _sha256(*map(Path, paths)) for role, paths in staged.items() if role != "results"},
        "results": _checksums(folder),
    }


def make_manifest(run: dict[str, Any], staged: dict[str, dict[str, list[str]]]) -> dict[str, Any]:
    """Add checksums to the pipeline's account of a run.

    Each of its `inputs` is `staged` at the path of that name. The argument `staged` gives, for each finished
    sample, paths by their role: the folder of its `results`, its lanes' indexes, and its own BEDs.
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
