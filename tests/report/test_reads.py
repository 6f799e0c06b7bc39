"""A picture's cells must spell the reads that they stand for."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from somacall.evidence.fragments import ALT, OTHER, REF
from somacall.report.reads import stacks
from somacall.report.reads.drawing import draw_reads
from somacall.report.reads.reopening import alleles_of
from somacall.report.reads.stacks import BASE, FAINT, stacks_at
from tests.builders import Genome, each_batch, random_bases

SITE = 3000


def seen_at(genome, variant, tumor, normal=None, **settings):
    normal = normal and genome.bam(normal, "normal.bam")
    for batch in each_batch(genome.bam(tumor), genome.fasta, normal=normal, **settings):
        if (allele := ("chr1", *genome.left_aligned(variant))) in alleles_of(batch):
            row = alleles_of(batch).index(allele)
            return stacks_at(batch, row), batch.counts[row]
    raise AssertionError(f"{variant} is no candidate")


def spelled(frame, cells):
    """The bases of a row, as a pattern in which any may stand for the columns that are left out."""
    bases = np.where(cells == stacks.SAME, frame.reference, cells).tolist()
    letters = ["ACGTN"[(base - BASE) % 5] if base >= BASE else "" for base in bases]
    cuts = np.diff(frame.offsets, append=frame.offsets[-1]) > 1
    return "".join(letter + ".*" * bool(cut) for letter, cut in zip(letters, cuts, strict=True))


@pytest.mark.parametrize(
    ("removed", "added"), [(1, 1), (2, 2), (3, 0), (0, 4), (7, 3), (3, 9), (0, 30), (60, 0), (40, 5)]
)
@pytest.mark.parametrize(("platform", "length"), [("illumina", 150), ("hifi", 2500)])
def test_each_row_spells_its_haplotype(tmp_path, removed, added, platform, length):
    genome = Genome(tmp_path, random_bases(6000, seed=removed + added))
    old, anchor = genome.bases[SITE : SITE + removed], genome.bases[SITE - 1]
    candidates = (random_bases(added, seed) for seed in range(100, 200))
    new = next(bases for bases in candidates if bases[:1] != old[:1] and bases[-1:] != old[-1:])
    variant = (SITE, old, new) if removed and added else (SITE - 1, anchor + old, anchor + new)
    inherited = genome.snv(SITE - 17 - 12 * (max(removed, added) < 3))
    tumor = genome.tiling(SITE, SITE + 1, 60, [([variant], 0.4), ([inherited], 1)], length)
    normal = genome.tiling(SITE, SITE + 1, 30, [([inherited], 1)], length, seed=1)
    (frame, by_role), counts = seen_at(genome, variant, tumor, normal, platform=platform)

    own = genome.bases[: inherited[0]] + inherited[2] + genome.bases[inherited[0] + 1 :]
    haplotypes = {REF: own[SITE - 60 : SITE + 140], ALT: own[SITE - 60 : SITE] + new + own[SITE + removed : SITE + 140]}
    assert (by_role["tumor"].fragments["allele"] == ALT).sum() == counts["alt_count"] > 5
    assert ALT not in by_role["normal"].fragments["allele"]
    for stack in by_role.values():
        for allele, cells in zip(stack.drawn["allele"], stack.cells, strict=True):
            assert re.search(spelled(frame, cells), haplotypes[allele])
    whole = by_role["tumor"].cells[by_role["tumor"].drawn["allele"] == ALT][:, frame.own]
    assert (whole == frame.allele[frame.own]).all(axis=1).any() and (whole != stacks.SAME).all()


def test_a_rare_allele_in_a_deep_amplicon_is_drawn_with_its_full_count(tmp_path):
    genome = Genome(tmp_path)
    variant, plain = genome.snv(SITE), genome.read(SITE - 50)
    reads = [plain] * 2970 + [genome.read(SITE - 50, variants=[variant], flag=16 * (n < 6)) for n in range(30)]
    seen, _ = seen_at(genome, variant, reads, assay="amplicon")
    drawn = seen.by_role["tumor"].drawn
    assert np.bincount(drawn["allele"]).tolist() == [20, 20] and drawn["reverse"].sum() == 4
    svg = draw_reads(seen, "<title>")
    labels = [text.text for text in ElementTree.fromstring(svg).iter("text") if text.get("class") == "label"]
    assert labels[2:] == ["allele", "30", "(20 drawn)", "reference", "2,970", "(20 drawn)"] and len(svg) < 5000


def test_other_differences_are_drawn_where_they_lie(tmp_path):
    genome = Genome(tmp_path)
    variant, gap = genome.snv(SITE), genome.left_aligned(genome.deletion(SITE - 1, 2))
    extra = genome.left_aligned(genome.insertion(SITE + 20, "TTG"))
    odd = [
        genome.read(SITE - 60, variants=[gap]),
        genome.read(SITE - 59, variants=[extra, genome.snv(SITE - 20)], quality=9),
        genome.read(SITE - 90) | {"cigar": "95M5S"},
    ]
    (frame, by_role), _ = seen_at(genome, variant, [*odd, *[genome.read(SITE - 50, variants=[variant])] * 5])
    stack = by_role["tumor"]
    deleted, (clipped, noisy) = stack.cells[stack.drawn["allele"] == OTHER][0], stack.cells[-2:]
    assert frame.offsets[deleted == stacks.DELETED].tolist() == [gap[0] + step - SITE for step in (1, 2)]
    assert frame.offsets[noisy >= FAINT].tolist() == [-20]
    assert frame.offsets[stack.insertions[-1]].tolist() == [extra[0] + 1 - SITE]
    assert frame.offsets[clipped == stacks.CLIPPED].tolist() == [5, 6, 7, 8, 9] and not clipped[frame.offsets > 9].any()
