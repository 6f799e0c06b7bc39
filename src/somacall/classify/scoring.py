"""Is each allele real? Its QUAL, and the hard filters."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa

from somacall.classify.clusters import suspicions
from somacall.classify.drivers import Drivers
from somacall.classify.filters import Failure, flagged, hard_filters, unflagged
from somacall.classify.origin import real_alleles
from somacall.classify.panels import Panels
from somacall.classify.pieces import near_parts, settle_pieces, with_unseen_sites
from somacall.classify.quality import Quality
from somacall.classify.tables import SCORED
from somacall.classify.thresholds import PLATFORM_LIMITS
from somacall.evidence.loci import CandidateRule
from somacall.formats.population import listed_in_population
from somacall.formats.spill import Compressed, Spill, joined, pack
from somacall.presets import PLATFORMS
from somacall.store.evidence import Evidence


@dataclass(frozen=True)
class Scored:
    """SCORED, with the rows numbered through the genome. A genome's table does not fit in memory."""

    held: pd.DataFrame  # with WHOLES: drivers, forced sites, and the rows that `settle_pieces` changed
    own_reads: pd.Series  # their alt_count before a site to genotype was given the reads of a longer allele
    parts: Spill
    starts: list[int]  # each part's first row

    def part(self, number: int) -> pd.DataFrame:
        """Less the rows that are held."""
        part = self.parts[number]
        return part.set_axis(part.index + self.starts[number]).drop(self.held.index, errors="ignore")

    def real(self) -> pd.DataFrame:
        """`real_alleles` of all the rows. Those past the last part are sites that no read is near."""
        held = real_alleles(self.held).sort_index()
        parts = (
            pd.concat([real_alleles(self.part(number)), held.loc[start : end - 1]]).sort_index()
            for number, (start, end) in enumerate(pairwise(self.starts))
        )
        return joined(chain([held[:0]], parts), self.starts[-1])


def _listings(table: pd.DataFrame, panels: Panels) -> dict[str, Any]:
    frequency = table["population_af"]
    return {
        "listed": frequency.notna(),
        "in_population": listed_in_population(frequency.to_numpy()),
        "population_af": frequency.where(frequency >= 0),
        "in_panel": panels.hold(table),
    }


def score_candidates(evidence: Evidence, quality: Quality, drivers: Drivers, panels: Panels, min_qual: float) -> Scored:
    """These steps need all the features, so they run a part at a time."""
    changes = evidence.read("parts")
    near = near_parts(changes)
    contigs, rule = (
        pd.CategoricalDtype(list(evidence.scan["contigs"])),
        CandidateRule(**evidence.scan["candidate_rule"]),
    )

    def score(chunk: pa.Table) -> tuple[Compressed, int, pd.DataFrame]:
        table = quality.errors.table(chunk)
        table = table.assign(**drivers.match(table, rule))
        table, candidate = table.assign(**quality.of(table)), table["candidate"].to_numpy()
        failures = [
            Failure("LowQual", candidate & (table["qual"] < min_qual), f"QUAL under {min_qual:g}"),
            *hard_filters(table, candidate, evidence.platform, evidence.scan["assay"]),
            Failure("RefCall", ~candidate, "too few molecules"),
        ]
        flags = flagged(unflagged(table.index), failures)
        columns = {
            **flags,
            **suspicions(table, PLATFORMS[evidence.platform].long_reads),
            **_listings(table, panels),
            "chrom": table["chrom"].astype(contigs),
        }
        table = SCORED.of(table.assign(**columns)).reset_index(drop=True)
        return pack(table), len(table), table[_forced_or_driver(table) | near(table)]

    parts, starts, held = Spill(), [0], list[pd.DataFrame]()
    for part, size, chosen in evidence.map(score, "candidates", step="Scoring"):
        held.append(chosen.set_axis(chosen.index + starts[-1]))
        if size:
            parts.append(part)
            starts.append(starts[-1] + size)
    before = with_unseen_sites(joined(held, starts[-1]), evidence.read("forced"), panels, starts[-1])
    after = settle_pieces(before, changes, panels, PLATFORM_LIMITS[evidence.platform].piece_share)
    changed = (after[["filters", "in_panel"]] != before[["filters", "in_panel"]]).any(axis=1)
    after = after[_forced_or_driver(before) | changed | after.index.isin(after["part_of"].dropna())]
    return Scored(after, before["alt_count"][after.index], parts, starts)


def _forced_or_driver(table: pd.DataFrame) -> pd.Series:
    return table["forced"] | table["genotype"] | table["driver"].notna()
