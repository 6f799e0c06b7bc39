"""A fitted boosting machine as data: bin edges and log-odds tables, which NumPy alone can evaluate."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.blindspots.context import READ_FEATURES, Context, Features
from somacall.errors import InputError
from somacall.formats.kinds import kinds_of
from somacall.formats.outputs import write_json
from somacall.formats.reference import Reference

FORMAT_VERSION = 1  # covers the definitions of the features too
MODEL_FILE = "model.json"
PIPELINE = "pipeline"  # the feature that numbers the queries


def bin_numbers(values: NDArray[np.float32], edges: NDArray[np.float64]) -> NDArray[np.uint8]:
    """0 for a missing value, and from 1 for the bins that `edges` part."""
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values, "right") + 1).astype(np.uint8)


@dataclass(frozen=True)
class Term:
    """The log-odds that one feature, or a pair, adds in each of its bins, and their standard errors."""

    features: tuple[str, ...]
    scores: NDArray[np.float64]
    errors: NDArray[np.float64]

    @property
    def name(self) -> str:
        return ":".join(self.features)


@dataclass(frozen=True)
class Machine:
    intercept: float
    edges: dict[str, NDArray[np.float64]]
    terms: list[Term]

    def shares(self, bins: Mapping[str, NDArray[np.uint8]]) -> dict[str, NDArray[np.float64]]:
        return {term.name: term.scores[tuple(bins[name] for name in term.features)] for term in self.terms}

    def bins(self, features: Features, rows: NDArray[np.bool_]) -> dict[str, NDArray[np.uint8]]:
        """A feature that is not given, such as the depth at a listed variant, is missing: it adds nothing."""
        missing = np.full(len(rows), np.nan, np.float32)
        return {name: bin_numbers(features.get(name, missing)[rows], e) for name, e in self.edges.items()}

    def probability(self, bins: Mapping[str, NDArray[np.uint8]]) -> NDArray[np.float64]:
        total = self.intercept + sum(term.scores[tuple(bins[n] for n in term.features)] for term in self.terms)
        return 0.5 + 0.5 * np.tanh(total / 2)


@dataclass(frozen=True)
class ContextModel:
    metric: str  # recall, precision or jaccard
    match: str
    assembly: str | None
    pipelines: list[str]
    tracks: dict[str, str]  # each name's kind
    machines: dict[str, Machine]  # snv and indel, if the truth had any

    @property
    def uses_reads(self) -> bool:
        return any(name in machine.edges for machine in self.machines.values() for name in READ_FEATURES)

    def chances(self, context: Context, variants: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """For each pipeline: the rate under the metric's name, the intercept and each term's log-odds."""
        features = context.features(variants)
        for number in range(len(self.pipelines)):
            features[PIPELINE] = np.full(len(variants), number, np.float32)
            parts = [pd.DataFrame(columns=[self.metric, "intercept"], dtype=float)]
            for kind, of_kind in kinds_of(variants).items():
                rows = of_kind & ~np.isnan(features["gc"])  # an N has no context
                if machine := self.machines.get(kind):
                    bins = machine.bins(features, rows)
                    columns = {self.metric: machine.probability(bins), "intercept": machine.intercept}
                    parts.append(pd.DataFrame(columns | machine.shares(bins), variants.index[rows], dtype=np.float32))
            # A term that only the other kind's machine has adds nothing.
            yield pd.concat(parts).fillna(0).reindex(variants.index)

    def save(self, folder: Path) -> None:
        write_json(folder / MODEL_FILE, {"format": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "ContextModel":
        path = folder / MODEL_FILE
        try:
            content = json.loads(path.read_text("utf-8-sig"))
            if (version := content.pop("format")) > FORMAT_VERSION:
                cause = f"its format {version} is newer than this somacall's {FORMAT_VERSION}"
                raise InputError(path, cause, "Upgrade somacall, or fit the model again")
            return cls(**content | {"machines": {k: _machine(m) for k, m in content["machines"].items()}})
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = "missing, damaged or not a context model"
            raise InputError(path, cause, "Give a folder that somacall blindspots fit wrote") from error

    def context(self, reference: Reference, tracks: Mapping[str, Path]) -> Context:
        """The features' sources. Tracks may be of another assembly than in fitting, but of the same kinds."""
        if set(tracks) != set(self.tracks):
            cause = f"the model has the tracks {sorted(self.tracks)}, but {sorted(tracks)} were given"
            raise InputError("--track", cause, "Give each of the model's tracks as --track NAME=FILE")
        context = Context.read(reference, tracks)
        for name, track in context.tracks.items():
            if track.kind != self.tracks[name]:
                cause = f"it is a {track.kind} table, and the model's {name} was a {self.tracks[name]} table"
                raise InputError(track.path, cause, "Give the same kind of track as in fitting")
        return context


def _machine(content: dict) -> Machine:
    edges = {name: np.array(values, float) for name, values in content["edges"].items()}
    terms = [
        Term(tuple(term["features"]), np.array(term["scores"], float), np.array(term["errors"], float))
        for term in content["terms"]
    ]
    for term in terms:
        shape = tuple(len(edges[name]) + 2 for name in term.features)
        if term.scores.shape != shape or not np.isfinite(term.scores).all():
            raise ValueError(term.name)
    return Machine(float(content["intercept"]), edges, terms)
