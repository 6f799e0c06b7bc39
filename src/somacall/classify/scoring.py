"""Is each allele real? Its QUAL, and the hard filters."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.clusters import suspicions
from somacall.classify.drivers import Drivers
from somacall.classify.filters import Failure, flagged, hard_filters, unflagged
from somacall.classify.panels import Panels
from somacall.classify.quality import Quality
from somacall.classify.tables import SCORED
from somacall.evidence.loci import CandidateRule
from somacall.formats.population import listed_in_population
from somacall.formats.text import to_arrow
from somacall.presets import PLATFORMS
from somacall.store.evidence import Evidence


def _listings(table: pd.DataFrame, panels: Panels) -> dict[str, Any]:
    frequency = table["population_af"]
    return {
        "listed": frequency.notna(),
        "in_population": listed_in_population(frequency.to_numpy()),
        "population_af": frequency.where(frequency >= 0),
        "in_panel": panels.hold(table),
    }


def score_candidates(
    evidence: Evidence, quality: Quality, drivers: Drivers, panels: Panels, min_qual: float
) -> pd.DataFrame:
    """SCORED. These steps need all the features, so they run a part at a time."""
    contigs, rule = (
        pd.CategoricalDtype(list(evidence.scan["contigs"])),
        CandidateRule(**evidence.scan["candidate_rule"]),
    )

    def scored(chunk: pa.Table) -> pd.DataFrame:
        table = quality.errors.table(chunk)
        table = table.assign(**drivers.match(table, rule))
        table, candidate = table.assign(**quality.of(table)), table["candidate"].to_numpy()
        failures = [
            Failure("LowQual", candidate & (table["qual"] < min_qual), f"QUAL under {min_qual:g}"),
            *hard_filters(table, candidate, evidence.platform, evidence.scan["assay"]),
            Failure("RefCall", ~candidate, "too few fragments"),
        ]
        flags = flagged(unflagged(table.index), failures)
        columns = {
            **flags,
            **suspicions(table, PLATFORMS[evidence.platform].long_reads),
            **_listings(table, panels),
            "chrom": table["chrom"].astype(contigs),
        }
        return SCORED.of(table.assign(**columns))

    return SCORED.of(_joined(evidence.map(scored, "candidates"), evidence.size("candidates")))


def _joined(parts: Iterator[pd.DataFrame], size: int) -> pd.DataFrame:
    """Numbers go straight to their place, so that a genome's table is never held twice."""
    first, at = next(parts), 0
    numbers = {name: np.zeros(size, kind) for name, kind in first.dtypes.items() if isinstance(kind, np.dtype)}
    others: dict[str, list[pd.Series]] = {name: [] for name in first if name not in numbers}
    for part in chain([first], parts):
        for name, column in numbers.items():
            if (values := part[name].to_numpy()).any():  # untouched zeros, as of a missing normal, take no memory
                column[at : at + len(part)] = values
        for name, pieces in others.items():
            pieces.append(part[name])
        at += len(part)
    columns = {name: pd.concat(pieces, ignore_index=True) for name, pieces in others.items()}
    # Taking rows from text in many pieces would join it anew each time.
    text = {name: pd.array(to_arrow(column), dtype="str") for name, column in columns.items() if column.dtype == "str"}
    return pd.DataFrame(columns | text | {name: column[:at] for name, column in numbers.items()}, copy=False)
