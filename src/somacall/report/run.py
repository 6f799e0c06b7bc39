"""One MultiQC report of a run."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import Any

import multiqc
from multiqc.core.update_config import update_config

from somacall import __version__
from somacall.errors import InputError, SomacallError
from somacall.formats.outputs import staged
from somacall.report import analyses
from somacall.report.case.result import PAGE
from somacall.report.chapter import Chapter
from somacall.report.found import Output, find_outputs, read_output
from somacall.report.markup import STYLE
from somacall.report.samples import add_samples

REPORT = "multiqc_report.html"
_SETTINGS = {"quiet": True, "config_files": [Path(__file__).with_name("multiqc_config.yaml")]}


def _read_manifest(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {"samples": []}
    manifest = read_output(path, {"samples", "state", "versions"})
    if manifest is None:
        raise InputError(path, "not a run's manifest", "Give the pipeline's manifest.json, or leave --manifest out")
    return manifest


def _failed(manifest: dict[str, Any], samples: Sequence[Output]) -> dict[str, str]:
    found = {sample.content["sample"] for sample in samples}
    return {
        row["sample"]: row.get("reason") or "its results are not in the folders given"
        for row in manifest["samples"]
        if row["state"] != "done" or row["sample"] not in found
    }


def _add_run(manifest: dict[str, Any], samples: Sequence[Output]) -> None:
    chapter = Chapter("Run")
    chapter.table("Warnings", "From the samplesheet's check.", ({"Warning": w} for w in manifest.get("warnings", ())))
    versions = {**manifest.get("versions", {}), "report": f"somacall {__version__}", "MultiQC": multiqc.__version__}
    chapter.table("Versions", "", ({"Step": step, "Version": version} for step, version in versions.items()))
    called_by = defaultdict(list)
    for sample in samples:
        model = sample.content["model"]
        called_by[sample.content["version"], model["name"], model["checksum"]].append(sample.name)
    columns = ("somacall", "Model", "Checksum", "Samples")
    chapter.table(
        "Models",
        "What each sample was called with.",
        (dict(zip(columns, (*key, names), strict=True)) for key, names in called_by.items()),
    )
    chapter.table(
        "Inputs",
        "The files that every sample shares.",
        (
            {"Role": file["role"], "File": file["name"], "SHA-256": file["sha256"]}
            for file in manifest.get("inputs", ())
        ),
    )
    settings = manifest.get("settings", {}).items()
    chapter.table("Settings", "", ({"Parameter": key, "Value": value} for key, value in settings if value is not None))


def _link(outdir: Path, sample_folders: Path | None, sample: Output) -> str:
    """Relative, so that the report and the results can be moved together."""
    page = sample.beside(PAGE)
    return str(sample_folders / sample.content["sample"] / page.name) if sample_folders else relpath(page, outdir)


def write_report(
    folders: Sequence[Path], manifest_path: Path | None, outdir: Path, sample_folders: Path | None = None
) -> Path:
    """Write the report and its data folder; give the report's path."""
    manifest, found = _read_manifest(manifest_path), find_outputs(folders)
    if not manifest_path and not any(found.values()):
        where = ", ".join(map(str, folders))
        raise InputError(where, "no output of somacall lies there", "Give --results the outdir of another command")
    failed = _failed(manifest, found["calls"])
    # What an earlier run left of a sample that has now failed is not this run's result.
    samples = [sample for sample in found["calls"] if sample.content["sample"] not in failed]
    multiqc.reset()
    update_config(cfg=multiqc.ClConfig(**_SETTINGS))
    add_samples(samples, failed, partial(_link, outdir, sample_folders))
    analyses.add_purity(found["purity"])
    analyses.add_models(found["model"])
    analyses.add_comparisons(found["comparison"])
    analyses.add_validations(found["validation"])
    analyses.add_blindspots(found["blindspots"], found["predictions"])
    analyses.add_refiltering(found["refilter_training"], found["refilter"])
    _add_run(manifest, samples)
    with staged(outdir) as stage:
        multiqc.write_report(output_dir=stage, filename=REPORT, custom_css_files=[str(STYLE)], **_SETTINGS)
        if not (stage / REPORT).is_file():  # MultiQC logs its failures, and returns
            raise SomacallError("MultiQC wrote no report; its own message is above.")
    return outdir / REPORT
