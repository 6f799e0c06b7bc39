"""Known drivers. Each whole allele is matched here, once; everything else reads the name that it was given."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify import thresholds as limit
from somacall.classify.filters import BIT, bits
from somacall.classify.tables import MATCHES, RESCUES
from somacall.evidence.loci import CandidateRule
from somacall.formats.driver_rules import builtin_rules, match_rules
from somacall.formats.intervals import rows_by_contig
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE

_RESCUED_FROM = bits("NonSomatic", "VariantCluster", "ThinNormal")


def changes_base(alleles: pd.DataFrame, pos: int) -> NDArray[np.bool_]:
    """Whether each allele changes the base at a position. An insertion counts at the base before it."""
    start, end = alleles["start"].to_numpy(), alleles["end"].to_numpy()
    changes = (np.minimum(start, end - 1) <= pos) & (pos < end)
    for row in np.flatnonzero(changes):
        ref, alt = alleles["ref"].iloc[row], alleles["alt"].iloc[row]
        changes[row] = len(ref) != len(alt) or ref[pos - start[row]] != alt[pos - start[row]]
    return changes


class Drivers:
    """The hotspots that a scan was given, and the built-in rules."""

    def __init__(self, forced: pd.DataFrame, reference: Reference) -> None:
        self.hotspots = forced.loc[forced["hotspot"], [*ALLELE, "name"]].reset_index(drop=True)
        self._reference, self._rules = reference, builtin_rules(reference)
        self._by_allele = self.hotspots[self.hotspots["ref"] != ""]
        self._by_position = self.hotspots[self.hotspots["ref"] == ""].sort_values("pos", kind="stable")
        self._to_genotype = forced.loc[forced["genotype"], ALLELE].assign(name="")

    @staticmethod
    def _listed(table: pd.DataFrame, listed: pd.DataFrame) -> pd.Series:
        forced = table.loc[table["forced"], ALLELE]
        return forced.merge(listed, "left")["name"].set_axis(forced.index).reindex(table.index)

    def _at_positions(self, table: pd.DataFrame) -> pd.Series:
        names: dict[int, str] = {}
        for contig, rows in rows_by_contig(table["chrom"], len(table)).items() if len(self._by_position) else ():
            places = self._by_position[self._by_position["chrom"] == contig]
            first, last = (np.searchsorted(places["pos"], table[side].to_numpy()[rows]) for side in ("pos", "end"))
            for row, low, high in zip(rows[first < last], first[first < last], last[first < last], strict=True):
                for pos, name in places[["pos", "name"]].iloc[low:high].itertuples(index=False):
                    if changes_base(table.iloc[[row]], pos)[0]:
                        names.setdefault(table.index[row], name)
        return pd.Series(names, dtype="str").reindex(table.index)

    def match(self, table: pd.DataFrame, rule: CandidateRule) -> pd.DataFrame:
        """MATCHES. A driver has no fraction floor: it is a candidate wherever errors do not explain its reads."""
        enough = (table["alt_count"] >= rule.min_alt) & (table["depth"] >= rule.min_depth)
        shown = table[enough]
        driver = self._listed(table, self._by_allele)
        driver = driver.fillna(self._at_positions(shown)).fillna(match_rules(self._rules, shown, self._reference))
        odds = table["count_odds"].where(driver.notna())
        columns = {
            "driver": driver,
            "genotype": self._listed(table, self._to_genotype).notna(),
            "candidate": table["candidate"] | (enough & (odds > limit.CANDIDATE_ODDS)),
            "seen": (table["alt_count"] >= limit.SEEN_FRAGMENTS) & (odds > limit.SEEN_ODDS),
        }
        return MATCHES.of(columns, table.index)


def rescues(calls: pd.DataFrame) -> pd.DataFrame:
    """RESCUES. A real driver is not lost to a database, a cluster or the posterior.

    An allele in the normal is never rescued.
    """
    failed = calls["filters"].to_numpy()
    forgivable = _RESCUED_FROM | BIT["Germline"] * calls["by_tumor"].to_numpy()
    rescued = failed * (calls["driver"].notna().to_numpy() & (failed & ~forgivable == 0))
    return RESCUES.of({"rescued": rescued}, calls.index)
