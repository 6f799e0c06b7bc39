"""The statistics, their cut-offs, and thresholds.json."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall import __version__
from somacall.errors import InputError
from somacall.formats.kinds import KINDS
from somacall.formats.outputs import write_json
from somacall.formats.text import open_text

FORMAT_VERSION = 1
NEAR_KNOWN = 10  # bases: calls this near are marked, and it is the cut-off unless one was trained


@dataclass(frozen=True)
class Statistic:
    name: str
    meaning: str
    sign: int  # 1 if values below the cut-off fail, -1 if those above it do
    trained_for: tuple[str, ...]

    @property
    def filter(self) -> str:
        return f"RF_{self.name}"


STATISTICS = (
    Statistic("QD", "Quality by depth", 1, KINDS),
    Statistic("FS", "Phred-scaled strand bias", -1, KINDS),
    Statistic("MQ", "Mapping quality", 1, ("snv",)),
    Statistic("MQRankSum", "Mapping quality of ALT reads against REF reads", 1, ("snv",)),
    # One of GATK's hard filters. The paper found that FS makes it redundant, and does not train it.
    Statistic("ReadPosRankSum", "Place in the read of ALT against REF", 1, ()),
    Statistic("CohortStrand", "P-value of the strand test across the cohort", 1, KINDS),
    Statistic("KnownDistance", "Distance to the nearest known mutation", 1, KINDS),
)
DISTANCE = STATISTICS[-1]


@dataclass(frozen=True)
class Cutoffs:
    """By kind of variant, each statistic's cut-off. One that has none fails nothing."""

    values: Mapping[str, Mapping[str, float]]
    origin: str
    fail_near_known: bool = False

    def beyond(self, calls: np.ndarray, statistic: Statistic) -> NDArray[np.bool_]:
        """Which calls lie on the wrong side. A missing value, NaN, never does."""
        default = NEAR_KNOWN + 0.5 if statistic is DISTANCE else np.nan
        limits = np.array([self.values[kind].get(statistic.name, default) for kind in KINDS])
        return statistic.sign * calls[statistic.name] < statistic.sign * limits[calls["indel"].astype(int)]

    def near_known(self, calls: np.ndarray) -> NDArray[np.bool_]:
        """The calls that are marked, whether or not they fail."""
        distance = calls[DISTANCE.name]
        return (distance > 0) & ((distance <= NEAR_KNOWN) | self.beyond(calls, DISTANCE))

    def failures(self, calls: np.ndarray, spare_known: bool = True) -> NDArray[np.int64]:
        """A bit for each of STATISTICS that a call fails. One at a known mutation fails none."""
        failed = np.zeros(len(calls), np.int64)
        for bit, statistic in enumerate(STATISTICS):
            if statistic is not DISTANCE or self.fail_near_known:
                failed |= self.beyond(calls, statistic).astype(np.int64) << bit
        return np.where(spare_known & (calls[DISTANCE.name] == 0), 0, failed)


GATK = Cutoffs(
    {
        "snv": {"QD": 2.0, "FS": 60.0, "MQ": 40.0, "MQRankSum": -12.5, "ReadPosRankSum": -8.0},
        "indel": {"QD": 2.0, "FS": 200.0, "ReadPosRankSum": -20.0},
    },
    "GATK's published hard-filter values",
)


def write_thresholds(path: Path, cutoffs: Cutoffs, training: Mapping[str, Any]) -> None:
    head = {"format": FORMAT_VERSION, "content": "thresholds", "somacall": __version__}
    write_json(path, {**head, "fail_near_known": cutoffs.fail_near_known, **cutoffs.values, "training": training})


def read_thresholds(path: Path) -> Cutoffs:
    remedy = "Give the thresholds.json that somacall refilter train wrote"
    try:
        with open_text(path) as file:
            content = json.load(file)
    except ValueError as error:
        raise InputError(path, f"not JSON: {error}", remedy) from error
    if not isinstance(content, dict) or content.get("content") != "thresholds":
        raise InputError(path, "not a file of refilter's thresholds", remedy)
    if (version := content.get("format")) != FORMAT_VERSION:
        cause = f"its format version is {version}, and this somacall reads version {FORMAT_VERSION}"
        raise InputError(path, cause, "Upgrade somacall, or train again")
    names = [statistic.name for statistic in STATISTICS]
    for kind in KINDS:
        if not isinstance(content.get(kind), dict):
            raise InputError(path, f"it has no {kind} cut-offs", remedy)
        for name, value in content[kind].items():
            if name not in names or type(value) not in (int, float) or not math.isfinite(value):
                cause = f"{name}: {value!r} is not a cut-off for {kind}"
                raise InputError(path, cause, f"Give a number for any of {', '.join(names)}")
    if not isinstance(strict := content.get("fail_near_known", False), bool):
        raise InputError(path, f"fail_near_known is {strict!r}", "Write true or false, without quotes")
    return Cutoffs({kind: content[kind] for kind in KINDS}, path.name, strict)
