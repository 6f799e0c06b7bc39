"""`somacall train`: from folders of examples to a model bundle."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from somacall.errors import InputError
from somacall.evidence.encoding import KINDS
from somacall.formats.outputs import staged
from somacall.models.bundle import FILES, Bundle, digest, load_bundle, write_card
from somacall.models.final import MEDIAN_COLUMNS, sample_medians
from somacall.models.forests import MIN_PER_CLASS
from somacall.models.sizes import SIZES, Size
from somacall.training.cascade import Cascade, Run, can_fit
from somacall.training.curves import write_learning_curves
from somacall.training.examples import ExampleFolders, Examples
from somacall.training.loading import choose_device, device_name
from somacall.training.settings import TrainingSettings
from somacall.training.splits import FIT, on_contigs, split
from somacall.training.verification import refuse_if_all_worse

log = logging.getLogger(__name__)


def train_bundle(
    folders: Sequence[Path], outdir: Path, settings: TrainingSettings, fine_tune: Path | None = None
) -> Bundle:
    """Fit a bundle from scratch, or from the networks of `fine_tune`. A run that was stopped resumes."""
    device = choose_device(settings.device)
    log.info("Training on %s, with PyTorch %s", device_name(device), torch.__version__)
    sources = ExampleFolders(folders)
    base = _load_base(fine_tune, sources, outdir) if fine_tune else None
    examples = {kind: sources.read(kind) for kind in KINDS}
    medians = _medians(examples)
    examples = {kind: replace(found, table=split(found.table, settings)) for kind, found in examples.items()}
    kinds = _trainable(examples, settings, folders[0], base)
    size = Size(**base.card["size"]) if base else SIZES[settings.size]
    shapes = (base and base.image_shapes) or sources.image_shapes
    # Other examples or settings get another folder, so a checkpoint is never resumed by the wrong run.
    recipe = asdict(settings) | {"threads": None, "device": None}
    checkpoints = outdir / "checkpoints" / digest([recipe, [*sources.manifests.values()], base and base.checksum])
    checkpoints.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(settings.threads)
    with staged(outdir, replaces=FILES) as folder:
        run = Run(settings, size, shapes, base, device, medians, folder, checkpoints)
        cascades = {kind: Cascade(kind, examples[kind], run) for kind in kinds}
        for cascade in cascades.values():
            cascade.fit()
        write_learning_curves(folder, {kind: cascade.curves for kind, cascade in cascades.items()})
        floors = {kind: cascade.floor for kind, cascade in cascades.items()}
        metrics = {kind: cascade.metrics for kind, cascade in cascades.items()}
        odds = {kind: cascade.real_log_odds for kind, cascade in cascades.items()}
        if base:
            worse = refuse_if_all_worse({kind: c.verification for kind, c in cascades.items()}, folders[0], base.name)
            for kind in (kind for kind in KINDS if kind in worse or kind not in kinds):
                if kind not in kinds:
                    log.warning("There are too few %s examples, so %s's models are kept for them.", kind, base.name)
                _keep(base, kind, folder)
                floors[kind], metrics[kind] = base.card["floors"][kind], {"kept_from": base.name}
                odds[kind] = base.card.get("real_log_odds", {}).get(kind, [])
        default_qual = base.min_qual if base else 3.0
        card = {
            "name": settings.name,
            "platform": sources.platform,
            "min_qual": default_qual if settings.min_qual is None else settings.min_qual,
            "features": run.features,
            "floors": floors,
            "image_shapes": asdict(shapes) if shapes and any(folder.glob("*.image.onnx")) else None,
            "size": asdict(size),
            "training": _provenance(sources, examples, settings, base, device),
            "metrics": metrics,
            "real_log_odds": odds,
        }
        write_card(folder, card)
    shutil.rmtree(checkpoints)
    with suppress(OSError):  # another run's checkpoints stay
        checkpoints.parent.rmdir()
    return load_bundle(outdir, None)


def _keep(base: Bundle, kind: str, folder: Path) -> None:
    for path in folder.glob(f"{kind}.*"):
        path.unlink()
    for path in base.folder.glob(f"{kind}.*"):
        shutil.copyfile(path, folder / path.name)


def _load_base(folder: Path, sources: ExampleFolders, outdir: Path) -> Bundle:
    base = load_bundle(folder, sources.platform)
    if folder.resolve() == outdir.resolve():
        raise InputError(outdir, "this is the bundle being fine-tuned", "Give another --outdir")
    if base.image_shapes and sources.image_shapes and base.image_shapes != sources.image_shapes:
        cause = f"it takes {base.image_shapes}, but the examples hold {sources.image_shapes}"
        raise InputError(folder, cause, "Write the examples again with this bundle's image shapes")
    return base


def _medians(examples: dict[str, Examples]) -> pd.DataFrame:
    table = pd.concat([found.table[["sample", "weight", *MEDIAN_COLUMNS]] for found in examples.values()])
    return pd.DataFrame({sample: sample_medians(rows) for sample, rows in table.groupby("sample")}).T


def _trainable(
    examples: dict[str, Examples], settings: TrainingSettings, source: Path, base: Bundle | None
) -> list[str]:
    """The kinds with enough examples: from scratch that must be both, for fine-tuning one."""
    for contig in settings.hold_out:
        if not any(on_contigs(found.table, (contig,)).any() for found in examples.values()):
            raise InputError("--hold-out", f"no example lies on {contig}", "Name a contig of the examples")
    kinds = [kind for kind in KINDS if can_fit(examples[kind].table, "real")]
    if len(kinds) >= (1 if base else len(KINDS)):
        return kinds
    kind = next(kind for kind in KINDS if kind not in kinds)
    table = examples[kind].table
    real, groups = int(table["real"].sum()), table["group"].nunique()
    found = f"the {kind} examples are {real} real alleles and {len(table) - real} artifacts"
    if real in (0, len(table)):
        raise InputError(source, f"{found}, and training needs both", "Check the truth set, or add examples")
    raise InputError(
        source,
        f"{found} in {groups} groups, {int((table['role'] == FIT).sum())} of them left to fit on",
        f"Add regions or samples: it takes 3 groups, and {MIN_PER_CLASS} of each class to fit and to validate",
    )


def _provenance(
    sources: ExampleFolders,
    examples: dict[str, Examples],
    settings: TrainingSettings,
    base: Bundle | None,
    device: torch.device,
) -> dict[str, Any]:
    data: dict[str, int] = {}
    for manifest in sources.manifests.values():
        count = sum(shard["pileups"] for shard in manifest["shards"])
        data[manifest["credit"]] = data.get(manifest["credit"], 0) + count
    return {
        "data": [{"credit": credit, "examples": count} for credit, count in data.items()],
        "used": {kind: _counts(found.table) for kind, found in examples.items()},
        "settings": asdict(settings),
        "device": device_name(device),
        "torch": torch.__version__,
        "fine_tuned_from": base
        and {"name": base.name, "checksum": base.checksum, "training": base.card.get("training")},
    }


def _counts(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "examples": len(table),
        **{name: table[name].sum() for name in ("real", "somatic", "imaged")},
        "samples": table["sample"].nunique(),
        "cancer_types": table["cancer_type"].value_counts().sort_index().to_dict(),
    }
