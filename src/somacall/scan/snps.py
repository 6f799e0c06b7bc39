"""A window's germline SNP sites: their counts, for purity and identity, and the phasing that they give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import fragments, phasing
from somacall.evidence.layout import CODES, Layout, N
from somacall.evidence.loci import CandidateRule, Loci, snv_loci, spell, suggest
from somacall.evidence.pile import Pile
from somacall.evidence.windows import Window
from somacall.formats.intervals import inside
from somacall.formats.population import Sites

COMMON = 0.05  # population frequency from which a SNP is counted whether or not the reads show it
_SHOWN = CandidateRule(1, 3, 0.02)
_PLAIN = CandidateRule(1, 4, 0.15)
_CODE_OF = np.frombuffer(CODES, np.uint8)


def frequencies(layout: Layout, listed: Sites | None, loci: Loci) -> NDArray[np.float32]:
    """The population frequency of each allele: NaN if unlisted or marked somatic, -1 if listed with none."""
    found = np.full(len(loci.table), np.nan, np.float32)
    if listed is not None:
        spelling = spell(loci, layout.bases)
        rows = listed.find(layout.true(spelling.pos), spelling.key)
        hit = np.flatnonzero(rows >= 0)
        hit = hit[~listed.somatic[rows[hit]]]
        found[hit] = np.nan_to_num(listed.frequency[rows[hit]], nan=-1)
    return found


def _codes(loci: Loci) -> NDArray[np.int64]:
    return loci.table["pos"].astype(np.int64) * 16 + loci.table["change"].astype(np.int64)


def _choose(window: Window, listed: Sites | None) -> Loci:
    """Common SNPs, listed alleles in the tumor, and plain ones in the normal. With no resource: the tumor's all."""
    first, last = window.bounds(phasing.REACH if window.long_reads else 0)
    shown = suggest(window.tumor, _SHOWN if listed is not None or window.long_reads else _PLAIN, first, last, True)
    codes = [_codes(shown)]
    if listed is not None:
        codes[0] = codes[0][~np.isnan(frequencies(window.layout, listed, shown))]
        common = np.flatnonzero((listed.frequency >= COMMON) & (listed.alt_base > 0))
        local = window.layout.local(listed.pos[common])
        wanted = inside(window.targets, local)
        codes.append(local[wanted] * 16 + _CODE_OF[listed.alt_base[common[wanted]]])
    if window.normal is not None:
        codes.append(_codes(suggest(window.normal, _PLAIN, *window.bounds(), True)))
    pos, base = np.divmod(np.unique(np.concatenate(codes)), 16)
    known = window.layout.bases[pos] != N
    return snv_loci(pos[known], base[known])


def _counts(pile: Pile, seen: fragments.Observations, sample: str) -> dict[str, NDArray[np.int32]]:
    ref, alt, other = fragments.count_bases(pile, seen).T
    return {f"{sample}_ref": ref, f"{sample}_alt": alt, f"{sample}_other": other}


def count_snps(window: Window, listed: Sites | None) -> tuple[dict[str, Any], phasing.Haplotypes | None]:
    """The columns of the `sites` table, and for long reads their haplotypes."""
    loci, layout = _choose(window, listed), window.layout
    seen, frequency = fragments.observe(window.tumor, loci), frequencies(window.layout, listed, loci)
    pos, links = layout.true(loci.table["pos"]), np.zeros(len(loci.table), np.int8)
    columns: dict[str, Any] = {"pos": pos, "population_af": frequency, "linked_to": np.full(len(pos), -1)}
    columns |= _counts(window.tumor, seen, "tumor")
    depth = columns["tumor_ref"] + columns["tumor_alt"]
    wanted = ~np.isnan(frequency) | (columns["tumor_alt"] >= np.maximum(_PLAIN.min_alt, _PLAIN.min_fraction * depth))
    if window.normal is not None:
        columns |= _counts(window.normal, fragments.observe(window.normal, loci), "normal")
        depth = depth + columns["normal_ref"] + columns["normal_alt"]
        wanted |= columns["normal_alt"] >= _PLAIN.min_alt

    haplotypes, phased = None, np.zeros(len(pos), bool)
    if window.long_reads:
        # Unlisted alleles may be somatic and on only part of a haplotype: they serve only if nothing is listed.
        anchors = np.flatnonzero(~np.isnan(frequency) | (listed is None))
        min_share = 0.3 if listed is None else 0.06
        haplotypes = phasing.phase(
            window.tumor.reads, loci.table[anchors], seen.take(anchors), *window.bounds(), min_share
        )
        phased[anchors], links[anchors] = haplotypes.sides != 0, haplotypes.links
        columns["linked_to"][anchors] = np.where(haplotypes.previous >= 0, pos[anchors][haplotypes.previous], -1)
    rows = wanted & (depth > 0) & inside(window.targets, loci.table["pos"])
    return {name: values[rows] for name, values in {**columns, "phased": phased, "link": links}.items()}, haplotypes
