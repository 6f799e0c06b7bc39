"""`somacall label`: weak labels, as VarNet was trained on, from the agreement of several callers."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from somacall import __version__
from somacall.comparison.labels import Comparison, compare
from somacall.errors import InputError
from somacall.formats.intervals import read_bed
from somacall.formats.kinds import kinds_by
from somacall.formats.outputs import staged, write_json
from somacall.formats.reference import Reference
from somacall.formats.text import line_bytes
from somacall.formats.vcf import read_header
from somacall.formats.vcf_output import column_line, header_text, write_vcf
from somacall.models.forests import MIN_PER_CLASS, has_both_classes
from somacall.training.callers import Union, read_callers
from somacall.training.ensemble import Ensemble, grow

ENSEMBLE = "ensemble.safetensors"
_FOLDS = 10


@dataclass(frozen=True)
class Labelling:
    vcfs: Mapping[str, Path]  # by caller
    truth: Path | None = None  # trains a forest
    ensemble: Path | None = None  # or one that was trained on another sample
    regions: Path | None = None  # where the truth is complete
    fasta: Path | None = None
    sample: str | None = None
    min_callers: int | None = None  # for the vote; by default, more than half
    seed: int = 1
    threads: int = 1


def write_labels(settings: Labelling, outdir: Path) -> dict[str, Any]:
    """Write labels.vcf.gz, hard_negatives.vcf.gz and labels.json, whose content is returned."""
    callers = list(settings.vcfs)
    needed = settings.min_callers or len(callers) // 2 + 1
    given = _checked(settings, needed)
    reference = Reference(settings.fasta) if settings.fasta else None
    union = read_callers(settings.vcfs, reference, settings.sample)
    votes = union.passed.sum(axis=1).to_numpy()
    probability = np.full(len(votes), np.nan)  # where no forest speaks, the vote does
    ensemble, found, true = given, None, np.zeros(len(votes), bool)
    if settings.truth:
        regions = read_bed(settings.regions) if settings.regions else None
        found = compare(settings.truth, union.alleles, reference, regions)
        true = (found.query["label"] == "TP").to_numpy()
        ensemble = _train(union, found, settings, probability)
    for kind, rows in kinds_by(union.features["length"]).items():
        if ensemble and kind in ensemble.forests:
            rows = rows & np.isnan(probability)
            probability[rows] = ensemble.probability(kind, union.features[rows])
    chosen = np.where(np.isnan(probability), votes >= needed, probability >= 0.5)
    hard = ~chosen & ~true & (votes > 0) & (votes < len(callers))
    summary: dict[str, Any] = {"callers": callers, "min_callers": needed}
    for kind, rows in kinds_by(union.features["length"]).items():
        method = "forest" if ensemble and kind in ensemble.forests else "vote"
        summary[kind] = {"method": method, "labels": (chosen & rows).sum(), "hard_negatives": (hard & rows).sum()}
        if found:
            scores = {name: _scores(found, kind, union.passed[name].to_numpy()) for name in callers}
            vote, labels = _scores(found, kind, votes >= needed), _scores(found, kind, chosen)
            summary[kind]["against_truth"] = {"labels": labels, "vote": vote, "callers": scores}
    with staged(outdir, replaces=[] if given else [ENSEMBLE]) as folder:
        for name, rows in (("labels", chosen), ("hard_negatives", hard)):
            _write(folder / f"{name}.vcf.gz", union, rows, probability)
        if ensemble and not given:
            ensemble.write(folder / ENSEMBLE)
        write_json(folder / "labels.json", summary)
    return summary


def _checked(settings: Labelling, needed: int) -> Ensemble | None:
    callers = sorted(settings.vcfs)
    if len(callers) < 2 or needed > len(callers):
        raise InputError("--vcf", f"{max(2, needed)} callers must agree, of {len(callers)} given", "Add a caller's VCF")
    if settings.truth and settings.ensemble:
        raise InputError("--ensemble", "it takes the place of --truth", "Give one of the two")
    if settings.regions and not settings.truth:
        raise InputError("--regions", "they say where the truth is complete", "Give --truth, or leave them out")
    if settings.sample and not any(settings.sample in read_header(path).samples for path in settings.vcfs.values()):
        raise InputError("--sample", f"no VCF has a sample {settings.sample!r}", "Name the tumor's column")
    ensemble = Ensemble.read(settings.ensemble) if settings.ensemble else None
    if ensemble and sorted(ensemble.callers) != callers:
        cause = f"it weighs the callers {', '.join(ensemble.callers)}, not {', '.join(callers)}"
        raise InputError(settings.ensemble, cause, "Give the same callers under the same names, as --vcf NAME=FILE")
    return ensemble


def _train(union: Union, found: Comparison, settings: Labelling, probability: NDArray[np.float64]) -> Ensemble:
    """Fit a forest for each kind with labels. `probability` gets each labelled allele's, out of fold."""
    label, judged = (found.query["label"] == "TP").to_numpy(), found.query["label"].isin(["TP", "FP"]).to_numpy()
    alleles, forests, lacking = union.alleles.alleles, {}, []
    for kind, of_kind in kinds_by(union.features["length"]).items():
        rows = np.flatnonzero(of_kind & judged)
        if not has_both_classes(label[rows]):
            lacking += [f"{label[rows].sum()} true and {(~label[rows]).sum()} false {kind} calls"] * bool(len(rows))
            continue
        groups = pd.factorize(alleles["chrom"].iloc[rows])[0]
        if not groups.any():  # one chromosome is cut into stretches
            groups = np.arange(len(rows)) * _FOLDS // len(rows)
        for fitted, scored in GroupKFold(min(_FOLDS, groups.max() + 1)).split(rows, groups=groups):
            known = label[rows[fitted]]
            if known.any() and not known.all():
                trees = grow(union.features.iloc[rows[fitted]], known, settings.seed, settings.threads)
                probability[rows[scored]] = trees.score(union.features.iloc[rows[scored]].to_numpy(np.float32))
            else:
                probability[rows[scored]] = known[0]
        forests[kind] = grow(union.features.iloc[rows], label[rows], settings.seed, settings.threads)
    if not forests:
        cause = f"it marks {' and '.join(lacking) or 'no call'}, and a forest needs {MIN_PER_CLASS} of each class"
        raise InputError(settings.truth, cause, "Check that it is this sample's truth, or leave it out to vote")
    for counts in lacking:
        logging.getLogger(__name__).warning("The truth marks only %s, so that kind is labelled by vote.", counts)
    return Ensemble(list(settings.vcfs), list(union.features), forests)


def _scores(found: Comparison, kind: str, called: NDArray[np.bool_]) -> dict[str, Any]:
    """True variants that no caller lists count as missed."""
    labels = found.query["label"][called & (found.query["type"] == kind)]
    true = int((found.truth["label"].isin(["TP", "FN"]) & (found.truth["type"] == kind)).sum())
    tp, fp = int((labels == "TP").sum()), int((labels == "FP").sum())
    return {"tp": tp, "fp": fp, "fn": true - tp, "f1": round(2 * tp / (tp + fp + true), 4) if true else None}


def _write(path: Path, union: Union, rows: NDArray[np.bool_], probability: NDArray[np.float64]) -> None:
    alleles, lengths = union.alleles.alleles[rows], union.alleles.lengths
    header = [
        "##fileformat=VCFv4.2",
        f"##source=somacall {__version__} label: model-labelled, not validated",
        *(
            f"##contig=<ID={name}{f',length={lengths[name]}' if name in lengths else ''}>"
            for name in union.alleles.alleles["chrom"].unique()
        ),
        '##INFO=<ID=CALLERS,Number=1,Type=String,Description="1 for each caller that passed it, in the order: '
        f'{header_text(", ".join(union.passed))}">',
        '##INFO=<ID=PROB,Number=1,Type=Float,Description="The forest\'s probability that the call is true">',
        column_line([]),
    ]
    info = "CALLERS=" + union.passed[rows].astype(int).astype("str").sum(axis=1).astype("str")
    info += (";PROB=" + pd.Series(probability[rows].round(3), alleles.index).astype("str")).fillna("")
    place = alleles["chrom"] + "\t" + (alleles["pos"] + 1).astype("str")
    write_vcf(
        path, header, [line_bytes(place + "\t.\t" + alleles["ref"] + "\t" + alleles["alt"] + "\t.\tPASS\t" + info)]
    )
