"""Known drivers: which candidates are one, and the table that reports every hotspot, called or not."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify import filters
from somacall.formats.intervals import Intervals, rows_by_contig
from somacall.formats.vcf import ALLELE
from somacall.scan.forced import changes


class Asked:
    """Matches candidates against the sites that a scan was asked about."""

    def __init__(self, asked: pd.DataFrame) -> None:
        self.sites = asked
        # A driver is its whole allele: one base of a doublet is another amino acid, or none.
        hotspots = asked[asked["hotspot"]]
        self._drivers = hotspots[hotspots["ref"] != ""].drop_duplicates(ALLELE)[[*ALLELE, "name"]]
        self._places = hotspots[hotspots["ref"] == ""].sort_values("pos", kind="stable")
        self._genotype = changes(asked[asked["genotype"]]).drop_duplicates(ALLELE)[[*ALLELE, "name"]]

    @staticmethod
    def _names(table: pd.DataFrame, listed: pd.DataFrame) -> NDArray[np.object_]:
        found, rows = np.full(len(table), None, object), np.flatnonzero(table["asked"])
        if len(rows):
            found[rows] = (
                table.iloc[rows][ALLELE].merge(listed, how="left", on=ALLELE)["name"].to_numpy(object, na_value=None)
            )
        return found

    def to_genotype(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        return pd.notna(self._names(table, self._genotype))

    def driver_names(self, table: pd.DataFrame) -> pd.Series:
        """The hotspot that each candidate is, by allele, or that it changes, if the list gives no allele."""
        found = self._names(table, self._drivers)
        for contig, rows in rows_by_contig(table["chrom"], len(table)).items() if len(self._places) else ():
            places = self._places[self._places["chrom"] == contig]
            start, end = table["start"].to_numpy()[rows], table["end"].to_numpy()[rows]
            first = np.searchsorted(places["pos"], np.minimum(start, end - 1))
            hit = (first < np.searchsorted(places["pos"], end)) & pd.isna(found[rows])
            found[rows[hit]] = places["name"].to_numpy(object)[first[hit]]
        return pd.Series(found, table.index, "str")

    def report(self, calls: pd.DataFrame, rows: np.ndarray, targets: Intervals, min_depth: int) -> pd.DataFrame:
        """Each hotspot with its depth, its allele's count and its `status`. `rows` are the merged records."""
        counted = calls[calls["asked"]].astype({"chrom": "str"})
        written = calls.iloc[rows[calls["driver"].notna().to_numpy()[rows]]].astype({"chrom": "str"})
        sites = self.sites.loc[self.sites["hotspot"], [*ALLELE, "name"]]
        depth = counted.groupby(["chrom", "pos"], as_index=False)["depth"].max()
        alleles = written[[*ALLELE, "alt_count", "filters", "candidate"]].sort_values("filters", kind="stable")
        unwritten = counted.loc[~counted["candidate"], [*ALLELE, "alt_count"]]
        found = pd.concat([alleles, alleles.assign(ref="", alt=""), unwritten]).drop_duplicates(ALLELE)
        table = sites.merge(found, how="left").merge(depth, how="left")
        table = table.assign(candidate=table["candidate"].eq(True)).fillna({"depth": 0, "alt_count": 0, "filters": 0})
        table = table[[*ALLELE, "name", "depth", "alt_count", "filters", "candidate"]]
        table = table.astype({"depth": int, "alt_count": int, "filters": int, "candidate": bool})
        outside = ~targets.contains(table["chrom"], table["pos"])
        status = np.select(
            [outside, table["candidate"] & (table["filters"] == 0), table["candidate"], table["depth"] < min_depth],
            ["outside_targets", "called", "filtered", "not_assessed"],
            "not_found",
        )
        failed = [
            filters.names(bits) if state == "filtered" else ""
            for bits, state in zip(table["filters"], status, strict=True)
        ]
        return table.drop(columns=["candidate", "filters"]).assign(status=status, filter=failed).reset_index(drop=True)
