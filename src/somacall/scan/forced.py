"""Sites that are counted whatever the reads show: hotspots, and sites to genotype."""

import logging

import numpy as np
import pandas as pd

from somacall.evidence.layout import MAX_INDEL, Layout
from somacall.evidence.loci import Loci, given_loci
from somacall.formats.alleles import normalize, split_multibase
from somacall.formats.assembly import check_assembly
from somacall.formats.hotspots import builtin_drivers, read_hotspots
from somacall.formats.intervals import Intervals, Spans, inside
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf
from somacall.scan.settings import ScanSettings


def _to_genotype(settings: ScanSettings, reference: Reference, targets: Intervals) -> pd.DataFrame:
    assert settings.genotype
    vcf = read_vcf(settings.genotype)
    sites = vcf.records.loc[vcf.records["plain"], ALLELE]
    names = check_assembly(settings.genotype, reference, vcf.lengths, sites, vcf.assembly)
    sites = normalize(sites.assign(chrom=sites["chrom"].map(names).astype("str")).dropna(), reference)
    sites = sites[targets.contains(sites["chrom"], sites["pos"]) & (sites["ref"] != sites["alt"])]
    fits = [reference.fetch(chrom, pos, pos + len(ref)) == ref.encode() for chrom, pos, ref, _ in sites.to_numpy()]
    sites = sites[np.array(fits, bool) & (np.maximum(sites["ref"].str.len(), sites["alt"].str.len()) <= MAX_INDEL + 1)]
    if len(sites) < len(vcf.records):
        logging.getLogger(__name__).warning(
            "%s: %d of %d alleles are not genotyped: they lie outside the targets, are symbolic or over %d bases, "
            "or have another REF than the FASTA.",
            settings.genotype, len(vcf.records) - len(sites), len(vcf.records), MAX_INDEL,
        )  # fmt: skip
    return sites.assign(name="", hotspot=False, genotype=True)


def asked_sites(settings: ScanSettings, reference: Reference, targets: Intervals) -> pd.DataFrame:
    """chrom, pos, ref, alt, name, and whether each is a `hotspot` or to `genotype`. A hotspot may have no allele."""
    hotspots = [builtin_drivers(reference)]
    if settings.hotspots:
        hotspots.append(read_hotspots(settings.hotspots, reference))
    tables = [pd.concat(hotspots).drop_duplicates(ALLELE).assign(hotspot=True, genotype=False)]
    if settings.genotype:
        tables.append(_to_genotype(settings, reference, targets).drop_duplicates(ALLELE))
    return pd.concat(tables, ignore_index=True).astype({"chrom": "str", "ref": "str", "alt": "str", "name": "str"})


def changes(asked: pd.DataFrame) -> pd.DataFrame:
    """The sites as scan spells them: single bases apart, and each with the `start` and `end` of what it replaces."""
    parts = pd.concat([split_multibase(asked[asked["ref"] != ""]), asked[asked["ref"] == ""]]).sort_index(kind="stable")
    ref, alt = parts["ref"].str.len().to_numpy(), parts["alt"].str.len().to_numpy()
    anchor = (ref != alt) & (parts["ref"].str[:1] == parts["alt"].str[:1]).to_numpy()
    return parts.assign(start=parts["pos"] + anchor, end=parts["pos"] + np.maximum(ref, 1))


class AskedLoci:
    """The asked sites of any window, as loci."""

    def __init__(self, asked: pd.DataFrame) -> None:
        parts = changes(asked).drop_duplicates(ALLELE).sort_values("start", kind="stable")
        self._by_contig = {
            contig: tuple(rows[name].to_numpy() for name in ("pos", "start", "end", "alt"))
            for contig, rows in parts.groupby("chrom")
        }

    def within(self, contig: str, layout: Layout, targets: Spans) -> Loci | None:
        if contig not in self._by_contig:
            return None
        pos, start, end, alt = self._by_contig[contig]
        near = np.arange(*np.searchsorted(start, [layout.spans[0, 0] + MAX_INDEL, layout.spans[-1, 1]]))
        rows = near[inside(targets, layout.local(pos[near])) & inside(layout.reached, pos[near])]
        rows = rows[
            (end[rows] - start[rows] <= MAX_INDEL) & np.array([len(a) <= MAX_INDEL + 1 for a in alt[rows]], bool)
        ]
        if not len(rows):
            return None
        # For a bare position only the depth matters; N is an allele that no read has.
        added = [alt[row][start[row] - pos[row] :] if alt[row] else "N" for row in rows]
        return given_loci(layout.local(start[rows]), end[rows] - start[rows], added, layout.bases)
