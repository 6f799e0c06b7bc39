"""Fitting one kind's part of a bundle, in the order in which its scores feed each other."""

import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from somacall.evidence.encoding import FEATURE_NAMES, ImageShapes
from somacall.models.bundle import Bundle, write_arrays
from somacall.models.final import HOPELESS, SCORES, FinalForest, at_reference_rate, forest_inputs, input_names
from somacall.models.forests import ForestSettings, Labelled, fit_boosted, fit_forest, has_both_classes
from somacall.models.metrics import measure
from somacall.models.networks import build_network
from somacall.models.odds import expit
from somacall.models.prior import fit_prior, posterior
from somacall.models.scoring import Scorer
from somacall.models.sizes import Size
from somacall.models.trees import Trees
from somacall.models.weights import export_network, load_network, round_weights
from somacall.training.descent import Descent, Sampler, Schedule, predict
from somacall.training.examples import Examples
from somacall.training.loading import Loader
from somacall.training.settings import TrainingSettings
from somacall.training.splits import FIT, TEST, VALIDATION
from somacall.training.verification import Verification, real_log_odds, verify, warn_if_few

log = logging.getLogger(__name__)
# However cleanly the examples part, a candidate with this chance deserves the networks.
MAX_FLOOR = 0.005


@dataclass(frozen=True)
class Run:
    """What the two kinds share."""

    settings: TrainingSettings
    size: Size
    image_shapes: ImageShapes | None
    base: Bundle | None  # the bundle being fine-tuned
    device: torch.device
    medians: pd.DataFrame  # by sample
    folder: Path
    checkpoints: Path

    @property
    def features(self) -> list[str]:
        return self.base.features if self.base else list(FEATURE_NAMES)


def can_fit(table: pd.DataFrame, label: str) -> bool:
    return all(has_both_classes(table[label][table["role"] == role].to_numpy()) for role in (FIT, VALIDATION))


class Cascade:
    def __init__(self, kind: str, examples: Examples, run: Run) -> None:
        self.kind, self.examples, self.run = kind, examples, run
        self.table = table = examples.table
        self.role, self.real = table["role"].to_numpy(), table["real"].to_numpy()
        self.weight = table["weight"].to_numpy()
        self.features = np.ascontiguousarray(table[run.features].to_numpy(np.float32))
        self.by_counts = at_reference_rate(table["count_odds"].to_numpy())
        self.group = pd.factorize(table["group"])[0]
        self.scores = {name: np.full(len(table), np.nan, np.float32) for name in SCORES}
        self.floor = 0.0
        self.metrics: dict[str, Any] = {}
        self.curves: dict[str, list[dict[str, float]]] = {}
        self.real_log_odds: list[list[float]] = []
        self.verification: Verification | None = None
        settings = run.settings
        self.forest_settings = ForestSettings(
            trees=settings.trees, leaves=settings.leaves, folds=3, seed=settings.seed, threads=settings.threads
        )

    def fit(self) -> None:
        self._fit_screen()
        self._fit_pileup_networks()
        self._fit_image_network()
        self._fit_forest()

    def _fit_screen(self) -> None:
        fitted = Labelled(self.features, self.real, self.weight, self.group, self.run.features)[self.role == FIT]
        trees = fit_boosted(fitted, self.forest_settings)
        write_arrays(self.run.folder, self.kind, "screen", trees.arrays())
        self.scores["screen"] = screen = expit(trees.score(self.features)).astype(np.float32)
        held = self.role == VALIDATION
        real = held & self.real
        loss = self.run.settings.screen_loss
        lowest = np.quantile(screen[real], loss, weights=self.weight[real], method="inverted_cdf")
        self.floor = float(min(lowest, np.float32(MAX_FLOOR)))
        classes = {"real": real, "somatic": held & self.table["somatic"].to_numpy(), "artifact": held & ~real}
        under = {
            name: round(float(np.average(screen[rows] < self.floor, weights=self.weight[rows])), 5)
            for name, rows in classes.items()
            if rows.any()
        }
        self.metrics["screen"] = self._measured(screen, held) | {"share_under_floor": under}
        log.info("%s screen: floor %.2g; under it: %s", self.kind, self.floor, under)

    def _fit_pileup_networks(self) -> None:
        rows = self.table["pileup_row"].to_numpy()
        loader = Loader(self.examples.pileups, rows, self.features, self.real, self.run.device)
        for name in ("affirmative", "negational"):
            self._fit_network(name, loader, np.arange(len(rows)))
        pair = self.scores["affirmative"], self.scores["negational"]
        held, scored = self._open(VALIDATION), self.role != FIT
        prior = fit_prior(pair[0][held], pair[1][held], self.real[held], self.weight[held])
        write_arrays(self.run.folder, self.kind, "prior", {"log_odds": prior})
        self.scores["pileup"][scored] = posterior(prior, pair[0][scored], pair[1][scored])

    def _fit_image_network(self) -> None:
        rows = np.flatnonzero(self.table["imaged"])
        imaged, base = self.table[["role", "somatic", "image_row"]].iloc[rows], self.run.base
        trainable = can_fit(imaged, "somatic")
        if not trainable:
            kept = base and base.has(self.kind, "image")
            log.info("%s image network: %s, for too few images", self.kind, "kept" if kept else "left out")
            if not (base and kept):
                return
            for path in base.folder.glob(f"{self.kind}.image.*"):
                shutil.copyfile(path, self.run.folder / path.name)
            self.metrics["image"] = {"kept_from": base.name}
            return
        label = imaged["somatic"].to_numpy()
        loader = Loader(self.examples.images, imaged["image_row"].to_numpy(), None, label, self.run.device)
        self._fit_network("image", loader, rows)

    def _fit_network(self, name: str, loader: Loader, rows: NDArray[np.intp]) -> None:
        """Fit and export a network and score what it did not see. The loader's examples are these rows."""
        role, screen = self.role[rows], self.scores["screen"][rows]
        # The networks are for what the counts and the screen leave open. Neither sees the label: odds stay true.
        chance = self.weight[rows] * np.clip(2 * np.sqrt(screen * (1 - screen)), 0.1, 1)
        chance *= np.maximum(expit(self.by_counts[rows] - HOPELESS / 2), 0.02)
        network, schedule = self._starting_point(name, int((role == FIT).sum()))
        checkpoint = self.run.checkpoints / f"{self.kind}.{name}.safetensors"
        held = Sampler(loader.label, chance * (role == VALIDATION))
        validation = held.draw(min(8 * schedule.batch_size, 2 * int((role == VALIDATION).sum())), schedule.seed)
        descent = Descent(network, loader, schedule, checkpoint, negated=name == "negational")
        progress = descent.run(Sampler(loader.label, chance * (role == FIT)), validation)
        round_weights(network)
        unseen = np.flatnonzero(role != FIT)
        self.scores[name][rows[unseen]] = expit(predict(network, loader, unseen, schedule.batch_size))
        probes = loader.arrays(validation[:32])[:-1]
        difference = export_network(network, self.run.folder, self.kind, name, probes)
        scores = self.scores[name][rows]
        chosen = role == VALIDATION
        label = loader.label[chosen] != (name == "negational")
        speed = round(progress.step * schedule.batch_size / progress.seconds)
        self.curves[name] = progress.curve
        self.metrics[name] = measure(label, scores[chosen], self.weight[rows][chosen]) | {
            "parameters": sum(weights.numel() for weights in network.parameters()),
            "steps": progress.step,
            "examples_per_second": speed,
            "export_difference": difference,
        }
        quality = self.metrics[name]["average_precision"]
        log.info("%s %s: %d steps, %d examples/s, AP %.4f", self.kind, name, progress.step, speed, quality)

    def _starting_point(self, name: str, examples: int) -> tuple[torch.nn.Module, Schedule]:
        settings, base = self.run.settings, self.run.base
        torch.manual_seed(settings.seed)
        if base and base.has(self.kind, name):
            network, tuning = load_network(base, self.kind, name), True
        else:
            network, tuning = (
                build_network(self.kind, name, self.run.size, self.run.image_shapes, len(self.run.features)),
                False,
            )
        if name != "image":
            fitted = np.flatnonzero(self.role == FIT)
            network.standardizer.adapt(self.features[fitted[:: 1 + len(fitted) // 50_000]], rescale=not tuning)
        batch, steps = settings.batch_size, settings.steps
        if name == "image":  # an image costs about ten pileups
            batch, steps = batch // 4, max(steps // 3, min(steps, 100))
        steps = min(steps, max(100, settings.epochs * examples // batch))
        rate = settings.learning_rate / (5 if tuning else 1)
        return network, Schedule(steps, batch, rate, settings.max_seconds, settings.seed)

    def _fit_booster(self, among: NDArray[np.bool_]) -> Trees:
        """The networks saw most of its examples, so it is blind to their scores."""
        rows = np.flatnonzero(among & (self.by_counts > HOPELESS))
        examples = self._labelled(rows if has_both_classes(self.real[rows]) else np.flatnonzero(among))
        examples.matrix[:, np.isin(examples.names, SCORES)] = 0
        return fit_boosted(examples, self.forest_settings, rounds=240)

    def _fit_forest(self) -> None:
        rows = self._open(VALIDATION)
        fit = fit_forest(self._labelled(rows), self.forest_settings, self._fit_booster(self.role == FIT))
        # Once its weight in the blend is known, the booster may learn from the validation examples too.
        fit = replace(fit, forest=replace(fit.forest, booster=self._fit_booster(self.role != TEST)))
        self.real_log_odds = real_log_odds(fit.examples, fit.out_of_fold)
        held = self.role == VALIDATION
        convincing = held & ~self.real & (self.by_counts > 0) & (self.scores["screen"] >= self.floor)
        somatic = self.weight[held & self.table["somatic"].to_numpy()].sum()
        self.metrics["artifacts_per_mutation"] = self.weight[convincing].sum() / somatic if somatic else None
        if self.run.base:
            warn_if_few(self.kind, fit.examples.label)
            self.verification = verify(fit.examples, self._by_base(self.run.base, rows[fit.rows]), fit.out_of_fold)
            self.metrics["against_base"] = self.verification.for_card()
        write_arrays(self.run.folder, self.kind, "forest", fit.forest.arrays())
        self.metrics["forest"] = fit.metrics
        losses = {name: found.get("log_loss") for name, found in fit.metrics["cross_validated"].items()}
        log.info("%s forest: log loss %s", self.kind, losses)
        tested = self.role == TEST
        if tested.any():
            final = expit(fit.forest.log_odds(self._labelled(np.flatnonzero(tested)).matrix))
            scores: dict[str, NDArray[Any]] = {"final": np.zeros(len(tested)), "pileup": self.scores["pileup"]}
            scores["final"][tested] = final
            skipped = self.scores["screen"] < self.floor
            self.metrics["held_out_contigs"] = {
                name: self._measured(np.where(skipped, self.scores["screen"], score), tested)
                for name, score in scores.items()
            }

    def _by_base(self, base: Bundle, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The log odds that the bundle being fine-tuned gives."""
        scorer, table = Scorer(base), self.table.iloc[rows]
        features, imaged = table[list(FEATURE_NAMES)].to_numpy(np.float32), table["imaged"].to_numpy()
        scores = np.full((len(rows), len(SCORES)), np.nan, np.float32)
        scores[:, 0] = scorer.screen(self.kind, features)
        for part in np.array_split(np.arange(len(rows)), len(rows) // 4096 + 1):
            pileups = self.examples.pileups[table["pileup_row"].to_numpy()[part]]
            scores[part, 1:4] = scorer.pileup(self.kind, pileups, features[part])
            if scorer.has_images(self.kind):
                part = part[imaged[part]]
                scores[part, 4] = scorer.image(self.kind, self.examples.images[table["image_row"].to_numpy()[part]])
        table = table.assign(**dict(zip(SCORES, scores.T, strict=True)))
        forest = FinalForest.from_arrays(base.arrays(self.kind, "forest"))
        return forest.log_odds(forest_inputs(table, self.run.medians.loc[table["sample"]], base.features))

    def _open(self, role: int) -> NDArray[np.intp]:
        """The rows whose fate the screen and the counts leave open, or all if those are too few."""
        rows = np.flatnonzero(self.role == role)
        passed = rows[(self.scores["screen"][rows] >= self.floor) & (self.by_counts[rows] > HOPELESS)]
        enough = np.bincount(self.real[passed], minlength=2).min() >= 100
        return passed if enough and len(np.unique(self.group[passed])) > 1 else rows

    def _labelled(self, rows: NDArray[np.intp]) -> Labelled:
        table = self.table.iloc[rows].assign(**{name: score[rows] for name, score in self.scores.items()})
        inputs = forest_inputs(table, self.run.medians.loc[table["sample"]], self.run.features)
        return Labelled(inputs, self.real[rows], self.weight[rows], self.group[rows], input_names(self.run.features))

    def _measured(self, score: NDArray[np.floating], rows: NDArray[np.bool_]) -> dict[str, Any]:
        return measure(self.real[rows], score[rows], self.weight[rows])
