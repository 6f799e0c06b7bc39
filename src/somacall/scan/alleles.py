"""The whole alleles of a window: rebuilding them, and choosing those to measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.clusters import mark_solid
from somacall.evidence.layout import MAX_INDEL, Layout
from somacall.evidence.loci import CandidateRule, Loci, joined, spell, suggest, touched
from somacall.evidence.rebuilding.changes import Change, Haplotype, changes_of, loci_of
from somacall.evidence.rebuilding.choice import Tolerance
from somacall.evidence.rebuilding.respelling import Population
from somacall.evidence.rebuilding.run import Known, rebuild
from somacall.evidence.windows import Window
from somacall.formats.intervals import Spans, inside
from somacall.formats.population import Sites
from somacall.presets import PLATFORMS
from somacall.scan.forced import Forced
from somacall.scan.snps import frequencies


@dataclass(frozen=True)
class Alleles:
    """What is to be measured in a rebuilt window."""

    window: Window
    loci: Loci
    forced: NDArray[np.bool_]  # kept and scored, whatever the candidate rule says
    owned_at: NDArray[np.int64]  # the first targeted base that each touches
    population_af: NDArray[np.float32]
    parts: dict[str, Any]  # the columns of the `parts` table


def _population(layout: Layout, listed: Sites | None) -> Population:
    if listed is None:
        return Population(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0, np.float32))
    rows = np.flatnonzero(listed.population)
    return Population(layout.local(listed.pos[rows]), listed.key[rows], listed.frequency[rows])


def suggested(window: Window, rule: CandidateRule, bounds: tuple[int, int], targets: Spans) -> Loci:
    """The alleles with the rule's reads that are short enough to call, and whose first targeted base is the window's.

    A deletion that begins outside a target may take part of it, and a duplication is written at its leftmost place.
    """
    loci = suggest(window.tumor, rule, *bounds)
    short = np.maximum(loci.table["removed"], loci.table["added"]) <= MAX_INDEL
    return loci.take(short & inside(window.targets, window.layout.first_inside(*touched(loci.table), targets)))


def _parts_of(change: Change, known: dict[Change, Haplotype], reference: NDArray[np.uint8]) -> Haplotype:
    if change.removed != len(change.bases):
        return known.get(change, ())
    bases = enumerate(change.bases, change.pos)
    return tuple(Change(pos, 1, bytes([base])) for pos, base in bases if base != reference[pos])


def _with_parts(
    layout: Layout, loci: Loci, known: dict[Change, Haplotype], listed: Sites | None
) -> tuple[NDArray[np.float32], dict[str, Any]]:
    """Each allele's population frequency, and the `parts` table.

    Databases list the changes of an inherited allele one by one, so it is as frequent as the rarest of them.
    """
    table, frequency = loci.table, frequencies(layout, listed, loci)
    rows = np.flatnonzero((table["removed"] > 0) & (table["added"] > 0) & (table["removed"] + table["added"] > 2))
    parts = [_parts_of(change, known, layout.bases) for change in changes_of(loci.take(rows))]
    rows = rows.repeat([len(own) for own in parts])
    pieces = loci_of([piece for own in parts for piece in own], layout.bases)
    of_pieces = frequencies(layout, listed, pieces)
    for row in np.unique(rows[np.isnan(frequency[rows])]):
        own = of_pieces[rows == row]
        frequency[row] = np.nan if np.isnan(own).any() else min(own[own >= 0], default=-1)
    columns: dict[str, Any] = {}
    for prefix, which in (("", loci.take(rows)), ("part_", pieces)):
        pos, ref, alt, _ = spell(which, layout.bases)
        columns |= {f"{prefix}pos": layout.true(pos), f"{prefix}ref": ref, f"{prefix}alt": alt}
    return frequency, columns


def whole_alleles(
    window: Window, platform: str, rule: CandidateRule, forced: Forced, listed: Sites | None, targets: Spans,
    discover: bool,
) -> Alleles:  # fmt: skip
    """`targets` are those of the whole contig.

    Without `discover`, only the forced alleles are given, and any that hold them.
    """
    preset, layout = PLATFORMS[platform], window.layout
    tolerance = Tolerance(preset.edits, preset.misread, min(preset.rebuilt_from, rule.min_fraction))
    known = Known(forced.alleles, forced.hotspots, _population(layout, listed))
    rebuilt = rebuild(window, tolerance, rule.min_alt, known)
    window, wanted = rebuilt.window, loci_of(forced.alleles, layout.bases)
    mark_solid(window.tumor, *window.bounds(MAX_INDEL))
    found = wanted.take(slice(0))
    if discover:
        first, last = window.bounds()
        found = suggested(window, rule, (max(first - MAX_INDEL, 0), min(last + 1, len(layout.bases))), targets)
        for start, end in forced.driver_spans.tolist():  # a driver has no fraction floor
            rare = suggested(window, rule._replace(min_fraction=0.0), (start - MAX_INDEL, end + 1), targets)
            wanted = joined(wanted, rare.take(rare.table["pos"] + rare.table["removed"] >= start))[0]
    if forced.alleles:  # a forced site may be part of a whole allele, which then has its reads
        sites = {part for site in forced.alleles for part in _parts_of(site, {}, layout.bases) or [site]}
        holders = loci_of([whole for whole, parts in rebuilt.parts.items() if sites.intersection(parts)], layout.bases)
        ours = inside(window.targets, layout.first_inside(*touched(holders.table), targets))
        wanted = joined(wanted, holders.take(ours))[0]
    loci, is_forced = joined(found, wanted)
    frequency, parts = _with_parts(layout, loci, rebuilt.parts, listed)
    return Alleles(window, loci, is_forced, layout.first_inside(*touched(loci.table), targets), frequency, parts)
