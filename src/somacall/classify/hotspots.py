"""The hotspot table: what became of every listed driver, and of each allele that a rule matched."""

import numpy as np
import pandas as pd

from somacall.classify import filters
from somacall.classify.drivers import changes_base
from somacall.classify.thresholds import NOT_FOUND_POWER
from somacall.formats.alleles import changed_spans
from somacall.formats.intervals import Intervals, rows_by_contig
from somacall.formats.vcf import ALLELE

_COUNTED = ["depth", "alt_count", "candidate", "seen", "filters"]


def record_name(allele: pd.Series) -> str:
    return f"{allele['chrom']}:{allele['pos'] + 1}:{allele['ref']}>{allele['alt']}"


def _overlapping(hotspots: pd.DataFrame, records: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """By hotspot, the records that change any base that it changes."""
    found, by_contig = {}, rows_by_contig(records["chrom"], len(records))
    starts, ends = changed_spans(hotspots)
    for contig, spots in rows_by_contig(hotspots["chrom"], len(hotspots)).items():
        near = records.iloc[by_contig.get(contig, [])].sort_values("pos", kind="stable")
        first = np.searchsorted(np.maximum.accumulate(near["end"].to_numpy()), starts[spots] - 1, "right")
        last = np.searchsorted(near["pos"], ends[spots])
        for spot, low, high in zip(spots[first < last], first[first < last], last[first < last], strict=True):
            own = hotspots.iloc[[spot]].assign(start=starts[spot], end=ends[spot])
            span = range(min(starts[spot], ends[spot] - 1), ends[spot])
            bases = [pos for pos in span if not own["ref"].item() or changes_base(own, pos)[0]]
            if (hit := np.logical_or.reduce([changes_base(near.iloc[low:high], pos) for pos in bases])).any():
                found[spot] = near.iloc[low:high][hit]
    return found


def count_hotspots(listed: pd.DataFrame, own_reads: pd.Series, calls: pd.DataFrame) -> pd.DataFrame:
    """The hotspots with their own reads, their filters, and the `record` that stands for them or in their place.

    `own_reads` is `alt_count` of the drivers and forced sites, before any was given the reads of a longer allele.
    """
    own = calls.loc[own_reads.index].assign(alt_count=own_reads).astype({"chrom": "str"})
    own = own[own["forced"] | own["driver"].notna()]
    drivers = own[own["candidate"] & own["driver"].notna()].sort_values(["filters", "qual"], ascending=[True, False])
    unlisted = drivers[drivers[ALLELE].merge(listed, "left")["name"].isna().to_numpy()]
    table = listed.merge(own[[*ALLELE, *_COUNTED]], "left").assign(record="")
    table["depth"] = table["depth"].fillna(listed.join(own.groupby(ALLELE[:2])["depth"].max(), on=ALLELE[:2])["depth"])

    # A position stands for the best allele that was named after it, and a rule gets a row for each of its alleles.
    placed: set[int] = set()
    positions = listed[listed["ref"] == ""]
    for spot, alleles in _overlapping(positions, unlisted).items():
        named = unlisted[unlisted.index.isin(alleles.index) & (unlisted["driver"] == positions["name"].iloc[spot])]
        if len(named := named[~named.index.isin(placed)]):
            table.loc[positions.index[spot], [*_COUNTED, "record"]] = [
                *named.iloc[0][_COUNTED],
                record_name(named.iloc[0]),
            ]
            placed.update(named.index)
    for spot, alleles in _overlapping(positions, own[own["seen"]]).items():
        if table.loc[positions.index[spot], "record"] == "":
            table.loc[positions.index[spot], ["seen", "alt_count"]] = [True, alleles["alt_count"].max()]
    by_rule = unlisted.drop(index=list(placed)).sort_index().assign(record="").rename(columns={"driver": "name"})
    table = pd.concat([table, by_rule[table.columns]], ignore_index=True)
    table = table.assign(candidate=table["candidate"].eq(True), seen=table["seen"].eq(True), other=False)
    table = table.fillna(dict.fromkeys(("depth", "alt_count", "filters"), 0)).astype(
        dict.fromkeys(("depth", "alt_count", "filters"), int)
    )

    passed = calls.loc[calls["filters"] == 0, [*ALLELE, "start", "end"]]
    uncalled = table[~table["candidate"] | (table["filters"] > 0)]
    for spot, records in _overlapping(uncalled, passed).items():
        table.loc[uncalled.index[spot], ["other", "record"]] = [True, ",".join(records.apply(record_name, axis=1))]
    return table


def with_status(hotspots: pd.DataFrame, targets: Intervals, min_depth: int) -> pd.DataFrame:
    """The table as it is written, from that of `count_hotspots` with its detection power."""
    states = {
        "called": hotspots["candidate"] & (hotspots["filters"] == 0),
        "other_allele": hotspots["other"],
        "filtered": hotspots["candidate"],
        "outside_targets": ~targets.contains(hotspots["chrom"], hotspots["pos"]),
        "not_assessed": hotspots["depth"] < min_depth,
        "below_threshold": hotspots["seen"],
        "low_power": hotspots["power"] < NOT_FOUND_POWER,
    }
    failed = (hotspots["filters"] * hotspots["candidate"]).map(filters.names)
    table = hotspots.assign(status=np.select(list(states.values()), list(states), "not_found"), filter=failed)
    power = ["clonal_fraction", "power", "detection_limit"]
    return table[[*ALLELE, "name", "depth", "alt_count", "status", "filter", *power, "record"]]
