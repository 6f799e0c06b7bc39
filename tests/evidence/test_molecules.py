"""Copies of a molecule count once, and what is not the molecule's own sequence does not count."""

from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from somacall.errors import InputError
from somacall.evidence.windows import molecule_counts
from somacall.formats.library import UMI_SOURCES
from somacall.formats.records import FATES
from somacall.report.explain.question import parse_question
from somacall.report.explain.reads import left_out
from somacall.scan.plan import make_plan
from somacall.scan.reader import Reader
from somacall.scan.settings import ScanSettings
from tests.builders import Genome, measured, random_bases

EVERYTHING = {"min_depth": 1, "min_alt": 1, "min_fraction": 0.0}


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path)


def pair(genome, name, start, size, variants=(), bottom=False, flag=0, **fields):
    left, right = genome.read(start, 100, variants), genome.read(start + size - 100, 100, variants)
    flags = (163, 83) if bottom else (99, 147)
    return [
        {**left, "name": name, "flag": flags[0] | flag, "mate_start": right["start"], "insert": size, **fields},
        {**right, "name": name, "flag": flags[1] | flag, "mate_start": start, "insert": -size, **fields},
    ]


def library(genome, molecules, first, last, copies=1.0, marked=False, umis=False, variants=()):
    """Pairs with `copies` reads a molecule on average. Every third molecule has the variants."""
    rng, reads, seen = np.random.default_rng(1), [], set()
    starts, sizes = rng.integers(first, last, molecules).tolist(), rng.normal(180, 30, molecules).clip(100).astype(int)
    for number, ends in enumerate(zip(starts, sizes.tolist(), strict=True)):
        tags = {"RX": random_bases(10, number)} if umis else {}
        for copy in range(rng.geometric(1 / copies)):
            flag, shown = 1024 * (marked and ends in seen), variants if number % 3 == 0 else ()
            reads += pair(genome, f"m{number}c{copy}", *ends, shown, flag=flag, tags=tags)
            seen.add(ends)
    return reads


def tallies(genome, bam, **settings):
    """Molecules and dropped copies by sample, and the tumor's reads by fate."""
    plan, counts, fates = make_plan(ScanSettings(bam, genome.fasta, **settings)), 0, 0
    with closing(Reader(plan)) as reader:
        for task in plan.tasks():
            for scanned in reader.windows(task):
                counts = counts + molecule_counts(scanned.alleles.window, plan.targets.spans[task.contig])
            fates = fates + reader.streams[0].fates
    return counts.tolist(), dict(zip(FATES, fates.tolist(), strict=True))


def counts(genome, reads, allele, name="tumor.bam", **settings):
    """Fragments with the allele, and the depth."""
    table = measured(genome.bam(reads, name, raw=True), genome.fasta, **EVERYTHING, **settings)
    return tuple(table.loc[allele, ["alt_count", "depth"]]) if allele in table.index else (0, None)


@pytest.mark.parametrize("marked", [False, True])
def test_eight_copies_count_once(genome, marked):
    snv, background = genome.snv(3000), library(genome, 1200, 2600, 3200)
    copies = [
        read for n in range(8) for read in pair(genome, f"e{n}", 2920, 150, [snv], flag=1024 * (marked and n > 0))
    ]
    alt, depth = counts(genome, background + copies, snv)
    assert alt == 1 and depth > 300


@pytest.mark.parametrize(("copies", "marked"), [(1, False), (1, True), (3, False), (3, True)])
def test_a_deep_panel_keeps_its_molecules(genome, copies, marked):
    """At 5,000x one molecule in eight shares its ends with an earlier one."""
    reads = library(genome, 9000, 3000, 3300, copies, marked)
    ((molecules, dropped),), fates = tallies(genome, genome.bam(reads, raw=True))
    assert molecules == pytest.approx(9000, rel=0.025) and molecules + dropped == len(reads) // 2
    assert fates["duplicate"] == sum(read["flag"] >= 1024 for read in reads)


def test_a_copy_is_known_by_its_unclipped_end(genome):
    snv = genome.snv(3050)
    read = genome.read(3000, 100, [snv])
    others = [read | {"start": 3006, "cigar": "6S94M"}, genome.read(3000, 80, [snv]), read | {"flag": 16}]
    assert counts(genome, [read, *others], snv) == (2, 2)


def test_long_reads_are_copies_if_both_ends_agree(genome):
    snv = genome.snv(3000)
    reads = [genome.read(1000, length, [snv], flag=flag) for length, flag in ((4000, 0), (4000, 16), (4100, 0))]
    assert counts(genome, reads, snv, platform="hifi") == (2, 2)


@pytest.mark.parametrize(
    ("stack", "fields", "settings", "depth"),
    [
        (6, {}, {}, 1),
        (6, {}, {"assay": "amplicon"}, 6),
        (6, {"tags": {"cD": 3, "cM": 3, "MI": "1"}}, {}, 6),
        (6, {"quality": 90}, {}, 6),
        (30, {}, {}, 30),
        (300, {}, {}, 300),
    ],
)
def test_consensus_reads_and_amplicons_are_not_collapsed(genome, stack, fields, settings, depth):
    snv = genome.snv(3050)
    assert counts(genome, [genome.read(3000, 100, [snv], **fields)] * stack, snv, **settings) == (depth, depth)


@pytest.mark.parametrize(
    ("fields", "source"),
    [
        (lambda n: {"tags": {"RX": random_bases(8, n), "MI": n}}, "MI"),
        (lambda n: {"tags": {"XB": [1, 2], "RX": random_bases(8, n)}}, "RX"),
        (lambda n: {"name": f"A1:7:FC:1:{n}:{random_bases(4, n)}+{random_bases(4, n + 99)}"}, "name"),
        (lambda n: {"name": f"r{n}_{random_bases(8, n)}"}, "name"),
        (lambda n: {"name": f"A1:7:FC:1:{n}:{random_bases(8, n % 4)}"}, None),  # a sample's indexes
    ],
)
@pytest.mark.parametrize("name", ["tumor.bam", "tumor.cram"])
def test_umis_tell_an_amplicons_molecules_apart(genome, fields, source, name):
    snv = genome.snv(3050)
    reads = [genome.read(3000, 100, [snv] * (n < 4), **fields(n)) for n in range(40)] * 3
    assert counts(genome, reads, snv, name, assay="amplicon") == ((4, 40) if source else (12, 120))
    assert UMI_SOURCES[make_plan(ScanSettings(genome.folder / name, genome.fasta)).samples[0].library.umi] == source


def family(genome, *members, tag="RX"):
    """Overlapping pairs at 2950-3080, each (UMI, variants, bottom strand), far from enough others to show the UMIs."""
    others = [pair(genome, f"o{n}", 500 + n, 150, tags={tag: random_bases(8, n)}) for n in range(40)]
    own = [pair(genome, f"f{n}", 2950, 130, *member, tags={tag: umi}) for n, (umi, *member) in enumerate(members)]
    return [read for reads in others + own for read in reads]


@pytest.mark.parametrize("kind", ["snv", "deletion"])
@pytest.mark.parametrize(("carriers", "others", "alt"), [(3, 0, 1), (2, 1, 1), (1, 1, 0), (1, 2, 0)])
def test_a_family_votes(genome, kind, carriers, others, alt):
    allele = genome.snv(3010) if kind == "snv" else genome.left_aligned(genome.deletion(3010, 2))
    reads = family(genome, *[("ACGTACGT", [allele])] * carriers, *[("ACGTACGT", [])] * others)
    assert counts(genome, reads, allele) == ((1, 1) if alt else (0, None))


@pytest.mark.parametrize(("umi", "reads", "molecules"), [("ACGTACGA", 1, 1), ("ACGTACGA", 2, 2), ("TCGTACGA", 1, 2)])
def test_a_misread_umi_joins_its_family(genome, umi, reads, molecules):
    snv = genome.snv(3010)
    assert counts(genome, family(genome, *[("ACGTACGT", [snv])] * 3, *[(umi, [snv])] * reads), snv)[1] == molecules


@pytest.mark.parametrize(("tag", "top", "bottom"), [("RX", "AACC-GTGT", "GTGT-AACC"), ("MI", "7/A", "7/B")])
@pytest.mark.parametrize("kind", ["snv", "deletion"])
def test_a_duplex_is_one_molecule_whose_strands_must_agree(genome, tag, top, bottom, kind):
    allele = genome.snv(3010) if kind == "snv" else genome.left_aligned(genome.deletion(3010, 2))
    tops = [(top, [allele], False)] * 4
    assert counts(genome, family(genome, *tops, (bottom, [allele], True), tag=tag), allele) == (1, 1)
    assert counts(genome, family(genome, *tops, (bottom, [], True), tag=tag), allele)[0] == 0


def test_the_mates_cigar_keeps_a_clipped_copy_in_its_family(genome):
    snv = genome.snv(2960)
    reads = family(genome, *[("ACGTACGT", [snv])] * 2)
    reads = [read | {"tags": read["tags"] | {"MC": "100M"}} for read in reads]
    reads[-1] |= {"cigar": "92M8S", "insert": -122}
    reads[-2] |= {"insert": 122, "tags": {"RX": "ACGTACGT", "MC": "92M8S"}}
    assert counts(genome, reads, snv) == (1, 1)


def test_duplex_parents_are_left_out(genome):
    snv = genome.snv(3000)
    reads = [genome.read(1000 + 7 * n, 4000, [snv], tags={"dx": dx}) for n, dx in enumerate((-1, -1, 1, 0))]
    assert counts(genome, reads, snv, platform="ont") == (2, 2)
    assert tallies(genome, genome.folder / "tumor.bam", platform="ont")[1]["duplex_parent"] == 2


@pytest.mark.parametrize("umis", [False, True])
def test_molecules_do_not_depend_on_windows_or_tasks(tmp_path, umis):
    genome = Genome(tmp_path, random_bases(14_000))
    snvs = [genome.snv(pos) for pos in range(9500, 10_900, 97)]
    bam = genome.bam(library(genome, 9000, 9400, 10_700, 1.5, umis=umis, variants=snvs), raw=True)
    bed = tmp_path / "targets.bed"
    bed.write_text("chr1\t100\t9800\nchr1\t9900\t14000\n")
    settings = {"intervals": bed, "normal": genome.bam(library(genome, 900, 200, 13_000, 2), "n.bam", raw=True)}
    whole, total = measured(bam, genome.fasta, **settings), tallies(genome, bam, **settings)
    assert len(whole) > 10
    for cut in ({"window_bytes": 1}, {"task_bases": 1}):
        pd.testing.assert_frame_equal(measured(bam, genome.fasta, **settings, **cut), whole)
        assert tallies(genome, bam, **settings, **cut) == total


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_fold_back_gives_no_support(tmp_path, side):
    """Two arms of 19 bases pair but for their middle base, which a read that ends in one arm copies from the other."""
    bases = random_bases(6000)
    arm = reverse_complement(bases[2950:2969] if side == "right" else bases[3050:3069])
    genome = Genome(tmp_path, bases[:3000] + arm[:9] + reverse_complement(arm[9]) + arm[10:] + bases[3019:])
    snv = (3009, genome.bases[3009], arm[9])
    folded = [genome.read(2916 + n if side == "right" else 3000 + n, 100, [snv]) for n in range(4)]
    true = [genome.read(2940 + 9 * n, 100, [snv]) for n in range(3)]
    assert counts(genome, folded + true, snv) == (3, 7)


@pytest.mark.parametrize(("reference_clipped", "alt"), [(False, 0), (True, 4)])
def test_an_allele_beside_a_clip_of_its_own_gives_no_support(genome, reference_clipped, alt):
    snv = genome.snv(3007)

    def clipped(number, variants):
        read = genome.read(3000, 80 + number, variants)
        return read | {"cigar": "22S" + read["cigar"], "bases": random_bases(22, number + 1) + read["bases"]}

    plain = [clipped(n, []) if reference_clipped else genome.read(2950 + n) for n in range(4, 20)]
    assert counts(genome, plain + [clipped(n, [snv]) for n in range(4)], snv, assay="amplicon")[0] == alt


@pytest.fixture
def primers(genome):
    """Of the amplicons 3000-3130 and 3080-3210."""
    path = genome.folder / "primers.bed"
    path.write_text("".join(f"chr1\t{start}\t{start + 21}\n" for start in (3000, 3109, 3080, 3189)))
    return path


def test_a_variant_under_a_primer_is_counted_in_the_other_amplicon(genome, primers):
    snv, deletion = genome.snv(3090), genome.left_aligned(genome.deletion(3150, 3))
    first = [read for n in range(20) for read in pair(genome, f"a{n}", 3000, 130, [snv] * (n < 10))]
    second = [read for n in range(30) for read in pair(genome, f"b{n}", 3080, 130, [deletion] * (n < 6))]
    assert counts(genome, first + second, snv, assay="amplicon") == (10, 50)
    assert counts(genome, first + second, snv, assay="amplicon", primers=primers) == (10, 20)
    assert counts(genome, first + second, deletion, assay="amplicon", primers=primers) == (6, 30)


def test_trimmed_primers_equal_hard_clipped_ones(genome, primers):
    rng, reads, clipped = np.random.default_rng(2), [], []
    inner = [genome.snv(3021), genome.insertion(3040, "TTG"), genome.deletion(3060, 2), genome.snv(3108)]
    outer = [genome.deletion(3008, 1), genome.snv(3020), genome.snv(3109), genome.insertion(3120, "C")]
    for _ in range(40):
        variants = [variant for variant in inner + outer if rng.random() < 0.4]
        read = genome.read(3000, 130, variants)
        reads.append(read | {"cigar": f"3S{read['cigar']}2S", "bases": f"GAT{read['bases']}CA"})
        clipped.append(genome.read(3021, 88, variants))
    settings = {"assay": "amplicon", **EVERYTHING}
    trimmed = measured(genome.bam([*reads, genome.read(3002, 15)]), genome.fasta, primers=primers, **settings)
    pd.testing.assert_frame_equal(trimmed, measured(genome.bam(clipped, "clipped.bam"), genome.fasta, **settings))
    assert len(trimmed) == len(inner)


def test_amplicons_given_as_primers_are_refused(genome, primers):
    primers.write_text("chr1\t3000\t3130\n")
    with pytest.raises(InputError, match="not primers"):
        make_plan(ScanSettings(genome.bam([genome.read(3000)]), genome.fasta, primers=primers))


def test_explain_names_the_copies_and_primers_left_out(genome, primers):
    snv = genome.snv(3010)
    reads = [genome.read(2950, 100, [snv])] * 3 + [genome.read(3000)]
    plan = make_plan(ScanSettings(genome.bam(reads, raw=True), genome.fasta, assay="panel", primers=primers))
    question = parse_question("chr1:3011", None, None, plan.reference)
    assert left_out(plan, question) == {"tumor": {"duplicate": Counter({snv[2]: 2}), "primer": Counter(snv[1])}}
