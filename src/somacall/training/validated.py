"""`somacall forest`: a bundle's final forest, fitted to a lab's own evidence and validated calls."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.comparison.callsets import Callset
from somacall.comparison.labels import Rules, compare
from somacall.errors import InputError
from somacall.formats.intervals import read_bed
from somacall.formats.kinds import kinds_by
from somacall.formats.outputs import staged
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE
from somacall.models.bundle import FILES, Bundle, load_bundle, write_arrays, write_card
from somacall.models.count_odds import SampleErrors
from somacall.models.final import MEDIAN_COLUMNS, FinalForest, forest_inputs, input_names, sample_medians
from somacall.models.forests import MIN_PER_CLASS, ForestFit, ForestSettings, Labelled, fit_forest, has_both_classes
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import DESCRIPTION, Evidence
from somacall.training.curves import write_forest_curves
from somacall.training.verification import Verification, real_log_odds, refuse_if_all_worse, verify, warn_if_few

log = logging.getLogger(__name__)
_REGION_BASES = 10_000


@dataclass(frozen=True)
class ValidatedSample:
    evidence: Path  # a scan's outdir, or the parent of its shards'
    truth: Path
    artifacts: Path | None = None  # calls found to be false; without it, whatever the truth lacks is
    regions: Path | None = None  # where the truth is complete


@dataclass(frozen=True)
class Validation:
    samples: Sequence[ValidatedSample]
    fasta: Path | None = None
    fractions: tuple[float, float] = (0, 1)
    group_by: str = "region"  # or "sample"


def refit_forest(
    validation: Validation, model: Path | None, outdir: Path, name: str, settings: ForestSettings
) -> Bundle:
    """Write a copy of the bundle that scanned the evidence, with a new forest for each kind that has the labels."""
    scans = [_open(sample.evidence) for sample in validation.samples]
    base = load_bundle(model, scans[0].platform)
    if base.folder.resolve() == outdir.resolve():
        raise InputError(outdir, "this is the bundle that scanned the evidence", "Give another --outdir")
    for sample, scan in zip(validation.samples, scans, strict=True):
        if scan.scan_checksum != base.scan_checksum:
            cause = f"scanned with other networks than those of the {base.platform} bundle {base.name}"
            raise InputError(sample.evidence, cause, "Give that scan's --model, or scan again with this one")
    reference = Reference(validation.fasta) if validation.fasta else None
    labelled = [_labelled(*pair, base, reference) for pair in zip(validation.samples, scans, strict=True)]
    table = pd.concat([rows for rows, _ in labelled], ignore_index=True)
    fits = _fit(table[table["fraction"].between(*validation.fractions)], validation, settings, base)
    verifications = _verified(fits, base, [scan.sample for scan in scans])
    worse = refuse_if_all_worse(verifications, validation.samples[0].truth, base.name)
    fits = {kind: fit for kind, fit in fits.items() if kind not in worse}
    provenance = {
        "fitted_on": [counts for _, counts in labelled],
        "base": {"name": base.name, "checksum": base.checksum},
        "settings": asdict(settings) | {"fractions": validation.fractions, "group_by": validation.group_by},
        "kinds": list(fits),
        "against_base": {kind: found.for_card() for kind, found in verifications.items() if found},
    }
    metrics = base.card["metrics"] | {
        kind: base.card["metrics"][kind] | {"forest": fit.metrics, "held_out_contigs": None}
        for kind, fit in fits.items()
    }
    with staged(outdir, replaces=FILES) as folder:
        for file in base.card["checksums"].keys() & set(FILES):
            shutil.copyfile(base.folder / file, folder / file)
        for kind, fit in fits.items():
            write_arrays(folder, kind, "forest", fit.forest.arrays())
        write_forest_curves(folder / "forest_curves.png", fits)
        # The new forest is calibrated to its own samples, whose mutation rate is not known.
        changed = {"name": name, "forest_training": provenance, "metrics": metrics, "prior_per_mb": {}}
        odds = {kind: real_log_odds(fit.examples, fit.out_of_fold) for kind, fit in fits.items()}
        write_card(folder, base.card | changed | {"real_log_odds": base.card.get("real_log_odds", {}) | odds})
    return load_bundle(outdir, None)


def _verified(fits: dict[str, ForestFit], base: Bundle, samples: list[str]) -> dict[str, Verification | None]:
    seen = {counts["sample"] for counts in base.card.get("forest_training", {}).get("fitted_on", ())} & set(samples)
    if seen:
        log.warning("%s was fitted on %s, so the new forest cannot be compared with it.", base.name, min(seen))
        return dict.fromkeys(fits)
    verifications: dict[str, Verification | None] = {}
    for kind, fit in fits.items():
        warn_if_few(kind, fit.examples.label)
        before = FinalForest.from_arrays(base.arrays(kind, "forest")).log_odds(fit.examples.matrix)
        verifications[kind] = verify(fit.examples, before, fit.out_of_fold)
    return verifications


def _open(folder: Path) -> Evidence:
    shards = [path.parent for path in folder.glob(f"[!.]*/{DESCRIPTION}")]
    return Evidence([folder] if (folder / DESCRIPTION).is_file() or not shards else shards)


def _labelled(
    sample: ValidatedSample, evidence: Evidence, base: Bundle, reference: Reference | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The forest's inputs and `real`, for the candidates that reach the forest and whose label can be trusted."""
    everything = evidence.read("candidates", [*MEDIAN_COLUMNS, "candidate"])
    medians = sample_medians(everything[everything["candidate"]])
    scored = evidence.select("candidates", lambda chunk: np.isfinite(chunk["pileup"].to_numpy()))
    table = SampleErrors.fit(evidence.error_counts(), evidence.platform).table(scored)
    calls = Callset.of(table[ALLELE], str(sample.evidence))
    regions = read_bed(sample.regions) if sample.regions else None
    found = compare(sample.truth, calls, reference, regions)
    real, unmatched = (_marked(found.query, label, len(table)) for label in ("TP", "FP"))
    if sample.artifacts:
        rules = Rules(include_filtered_truth=True)
        false = unmatched & _marked(compare(sample.artifacts, calls, reference, regions, rules).query, "TP", len(table))
    else:
        false = unmatched & ~_may_be_germline(table)
    rows = pd.DataFrame(forest_inputs(table, medians, base.features), columns=input_names(base.features)).assign(
        real=real, sample=evidence.sample, region=table["chrom"] + ":" + (table["pos"] // _REGION_BASES).astype("str")
    )
    counts = {
        "sample": evidence.sample,
        "real": real.sum(),
        "artifacts": false.sum(),
        "unlabelled": (unmatched & ~false).sum(),
        "truth_not_scored": (found.truth["label"] == "FN").sum(),
    }
    return rows[real | false], counts


def _marked(query: pd.DataFrame, label: str, size: int) -> NDArray[np.bool_]:
    return np.isin(np.arange(size), query.index[query["label"] == label])


def _may_be_germline(table: pd.DataFrame) -> NDArray[np.bool_]:
    """A somatic truth set lacks these though they are real: listed, in the normal, or like a private variant."""
    normal_allows = (table["normal_depth"] < 8) | (table["normal_alt"] >= 2)
    private = normal_allows & (table["fraction"] >= 0.3) & (table["pileup"] >= 0.9)
    return (table["population_af"].notna() | private).to_numpy() | plainly_in_normal(table)


def _fit(table: pd.DataFrame, validation: Validation, settings: ForestSettings, base: Bundle) -> dict[str, ForestFit]:
    fits, lacking, names = {}, [], input_names(base.features)
    for kind, of_kind in kinds_by(table["length"]).items():
        rows = table[of_kind]
        label, groups = rows["real"].to_numpy(), pd.factorize(rows[validation.group_by])[0]
        if not has_both_classes(label):
            lacking.append(f"{label.sum()} real and {(~label).sum()} false {kind} candidates")
        elif not groups.any():
            cause = f"all {kind} candidates lie in one {validation.group_by}, so there are no folds"
            raise InputError("--group-by", cause, f"Add another {validation.group_by}, or group the other way")
        else:
            booster = FinalForest.from_arrays(base.arrays(kind, "forest")).booster
            matrix = rows[list(names)].to_numpy(np.float32)
            fits[kind] = fit_forest(Labelled(matrix, label, np.ones(len(rows)), groups, names), settings, booster)
    if not fits:
        cause = f"it labels {' and '.join(lacking)}, and a forest needs {MIN_PER_CLASS} of each class"
        raise InputError(validation.samples[0].truth, cause, "Check that it is this sample's truth, or add samples")
    for counts in lacking:
        log.warning("There are only %s, so that kind keeps its old forest.", counts)
    return fits
