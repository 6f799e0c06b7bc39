"""Forced sites, which are counted whatever the reads show: hotspots, and sites to genotype."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from somacall.evidence.layout import CODES, MAX_INDEL
from somacall.evidence.rebuilding.changes import Change
from somacall.evidence.windows import Window
from somacall.formats.alleles import changed_spans, normalize
from somacall.formats.assembly import check_assembly
from somacall.formats.driver_rules import builtin_rules
from somacall.formats.hotspots import builtin_drivers, read_hotspots
from somacall.formats.intervals import NO_SPANS, Intervals, Spans, inside, overlap
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf
from somacall.scan.settings import ScanSettings
from somacall.store.schemas import AS_GIVEN


def _to_genotype(settings: ScanSettings, reference: Reference, targets: Intervals) -> pd.DataFrame:
    assert settings.genotype
    vcf = read_vcf(settings.genotype)
    sites = vcf.records.loc[vcf.records["plain"], ALLELE]
    names = check_assembly(settings.genotype, reference, vcf.lengths, sites, vcf.assembly)
    given = sites.assign(chrom=sites["chrom"].map(names).astype("str")).dropna()
    sites = normalize(given, reference).assign(**{copy: given[name] for name, copy in AS_GIVEN.items()})
    sites = sites[targets.contains(sites["chrom"], sites["pos"]) & (sites["ref"] != sites["alt"])]
    fits = [reference.fetch(c, pos, pos + len(ref)) == ref.encode() for c, pos, ref, _ in sites[ALLELE].to_numpy()]
    sites = sites[np.array(fits, bool) & (np.maximum(sites["ref"].str.len(), sites["alt"].str.len()) <= MAX_INDEL + 1)]
    if len(sites) < len(vcf.records):
        logging.getLogger(__name__).warning(
            "%s: %d of %d alleles are not genotyped: they lie outside the targets, are symbolic or over %d bases, "
            "or have another REF than the FASTA.",
            settings.genotype, len(vcf.records) - len(sites), len(vcf.records), MAX_INDEL,
        )  # fmt: skip
    return sites.assign(name="", hotspot=False, genotype=True)


def forced_sites(settings: ScanSettings, reference: Reference, targets: Intervals) -> pd.DataFrame:
    """The normalized allele, its spelling AS_GIVEN, its name, and whether it is a `hotspot` or to `genotype`.

    A hotspot may have no allele.
    """
    listed = [builtin_drivers(reference)]
    if settings.hotspots:
        listed.append(read_hotspots(settings.hotspots, reference))
    hotspots = pd.concat(listed, ignore_index=True).drop_duplicates(ALLELE)
    tables = [hotspots.assign(hotspot=True, genotype=False, **{copy: hotspots[n] for n, copy in AS_GIVEN.items()})]
    if settings.genotype:
        tables.append(_to_genotype(settings, reference, targets).drop_duplicates(ALLELE))
    text = ("chrom", "ref", "alt", "name", "given_ref", "given_alt")
    return pd.concat(tables, ignore_index=True).astype(dict.fromkeys(text, "str"))


class Forced(NamedTuple):
    """What is forced in one window, in its local coordinates."""

    alleles: list[Change]
    hotspots: set[Change]
    driver_spans: Spans  # where an allele that no list spells out may be a driver


class ForcedSites:
    def __init__(self, sites: pd.DataFrame, reference: Reference) -> None:
        start, end = changed_spans(sites)
        sites = sites.assign(start=start, end=end)
        places = pd.concat([sites[sites["hotspot"] & (sites["ref"] == "")], builtin_rules(reference)])
        self._driver_spans = Intervals.of(places["chrom"], places["start"], places["end"]).spans
        sites = sites[(end - start <= MAX_INDEL) & (sites["alt"].str.len() - (start - sites["pos"]) <= MAX_INDEL)]
        sites = sites.sort_values("hotspot").drop_duplicates(ALLELE, keep="last").sort_values("pos", kind="stable")
        self._by_contig = {
            contig: tuple(rows[name].to_numpy() for name in ("pos", "start", "end", "alt", "hotspot"))
            for contig, rows in sites.groupby("chrom")
        }

    def within(self, window: Window) -> Forced:
        layout, spans = window.layout, self._driver_spans.get(window.contig, NO_SPANS)
        forced = Forced([], set(), layout.local(overlap(spans, layout.reached)) if len(spans) else spans)
        if window.contig not in self._by_contig:
            return forced
        pos, start, end, alt, hotspot = self._by_contig[window.contig]
        near = np.arange(*np.searchsorted(pos, [layout.spans[0, 0], layout.spans[-1, 1]]))
        rows = near[inside(window.targets, layout.local(pos[near])) & inside(layout.reached, pos[near])]
        for row, local in zip(rows.tolist(), layout.local(start[rows]).tolist(), strict=True):
            # For a bare position only the depth matters; N is an allele that no read has.
            added = alt[row][start[row] - pos[row] :] if alt[row] else "N"
            forced.alleles.append(Change(local, int(end[row] - start[row]), added.encode().translate(CODES)))
            if hotspot[row]:
                forced.hotspots.add(forced.alleles[-1])
        return forced
