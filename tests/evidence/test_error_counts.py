"""The counts from which a sample's errors are fitted."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from somacall.evidence import error_classes as classes
from somacall.evidence.error_counts import CELLS, ErrorCounts
from somacall.models.bundle import load_bundle
from somacall.scan.plan import make_plan
from somacall.scan.run import scan
from somacall.scan.settings import ScanSettings
from somacall.store.evidence import Evidence
from tests.builders import Genome, mates, random_bases
from tests.calling.conftest import Result, run

FIRST, LAST = 600, 2400  # the region
REPEATS = {1000: "GAAAAAAAAAC", 1300: "TCCCCCCA", 1600: "GCACACACACAT", 1900: "TAGCAGCAGCAGCT"}
# Each indel as (position, bases gained, the stratum's family, copies and step).
SLIPS = [(1000, -1, 1, 9, -1), (1000, 2, 1, 9, 2), (1300, -4, 2, 6, -3), (1600, -2, 3, 5, -1), (1900, 3, 4, 4, 1)]
REAL, ONE_SIDED = 800, 2200
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def scanned(folder, settings, threads=1):
    plan = make_plan(settings)
    scan(plan, load_bundle(None, plan.platform), folder, threads)
    return folder


def stratum_of(family, copies, step):
    length = max(place for place, fewest in enumerate(classes.COPIES) if fewest <= copies)
    return (family * classes.LENGTHS + length) * classes.CHANGES + classes.STEPS.tolist().index(step)


def motif_of(bases, pos):
    return int(bases[pos - 2 : pos + 3].translate(str.maketrans("ACGT", "0123")), 4)


def substitution_of(bases, pos, alt):
    around = bases[pos - 1 : pos + 2]
    if around[1] in "AG":
        around, alt = around[::-1].translate(COMPLEMENT), alt.translate(COMPLEMENT)
    name = "C>T at CpG" if around[1:] + alt == "CGT" else f"{around[1]}>{alt}"
    return classes.SUBSTITUTION_NAMES.index(name)


def class_of(read, pos, twice):
    offset = pos - read["start"]
    level = 5 if twice else sum(read["quality"] >= edge for edge in (13, 20, 28, 36))
    near_end = offset < 10 or offset >= 90
    return (4 * bool(read["flag"] & 16) + 2 * bool(read["flag"] & 128) + near_end) * 6 + level


def nearest(values, value):
    return int(np.abs(values - value).argmin())


def plainly_counted(bases, fragments):
    """A fragment is its reads of 100 reference bases, and its one change or None."""
    counts, piles, changes = ErrorCounts.of(np.zeros(CELLS, np.int64)), defaultdict(list), defaultdict(list)
    for reads, change in fragments:
        covering = defaultdict(list)
        for read in reads:
            for pos in range(read["start"], read["start"] + 100):
                covering[pos].append(read)
        for pos, (read, *mate) in covering.items():
            piles[pos].append(class_of(read, pos, bool(mate)))
        if change:
            changes[change].append(piles[change[0]][-1])
    level = {pos: nearest(np.log(classes.DEPTHS), np.log(len(piles[pos]))) for pos in range(FIRST, LAST)}
    for pos in level:
        counts.positions[motif_of(bases, pos), level[pos]] += 1
        counts.repeats[0, level[pos]] += 1
        np.add.at(counts.bases[motif_of(bases, pos)], piles[pos], 1)
        for unit in range(1, 7):
            word = bases[pos : pos + unit]
            if word not in (2 * word)[1:-1] and bases[pos - 1] != word[-1]:
                tract = next(n for n in range(99) if bases[pos + n] != word[n % unit])
                if unit == 1 or tract >= max(unit + 4, 2 * unit):
                    family = 1 + (word in "CG") if unit == 1 else 3 if unit == 2 else 4
                    counts.repeats[stratum_of(family, tract // unit, 1) // classes.CHANGES, level[pos]] += 1
    for (pos, ref, alt), numbers in changes.items():
        if len(ref) != len(alt):
            slip = next(slip for slip in SLIPS if slip[:2] == (pos, len(alt) - len(ref)))
            counts.sites[stratum_of(*slip[2:]), level[pos + 1], nearest(classes.COUNTS, len(numbers))] += 1
        elif pos in level:
            if pos != REAL:
                np.add.at(counts.miscalls[motif_of(bases, pos), "ACGT".index(alt)], numbers, 1)
            if good := sum(number % 6 >= 2 for number in numbers):
                stratum = classes.SLIPS + substitution_of(bases, pos, alt)
                counts.sites[stratum, level[pos], nearest(classes.COUNTS, good)] += 1
    return counts


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """What scan counts and what plain Python does, on reads with rare miscalls, slips and two commoner alleles."""
    rng, bases = np.random.default_rng(0), random_bases(3000)
    for pos, repeat in REPEATS.items():
        bases = bases[:pos] + repeat + bases[pos + len(repeat) :]
    genome, fragments = Genome(tmp_path_factory.mktemp("counts"), bases), []
    for number, start in enumerate(rng.integers(300, 2500, 1500).tolist()):
        starts, change = [start, start + int(rng.integers(20, 160))][: 1 + number % 2], None
        pos, flag = int(rng.choice(starts) + rng.integers(100)), 16 * int(rng.integers(2))
        slips = [slip for slip in SLIPS if len(starts) == 1 and start + 20 < slip[0] < start + 60]
        if start <= REAL < start + 100 and rng.random() < 0.6:
            change = genome.snv(REAL)
        elif len(starts) == 1 and flag and start <= ONE_SIDED < start + 100 and rng.random() < 0.5:
            change = genome.snv(ONE_SIDED)
        elif slips:
            pos, gained, *_ = slips[rng.integers(len(slips))]
            inserted = bases[pos + 1 : pos + 1 + gained]
            change = genome.insertion(pos, inserted) if gained > 0 else genome.deletion(pos, -gained)
        elif rng.random() < 0.3 and all(abs(pos - other) > 30 for other in (*REPEATS, REAL, ONE_SIDED)):
            change = pos, bases[pos], str(rng.choice(sorted(set("ACGT") - {bases[pos]})))
        quality = int(rng.choice([12, 13, 19, 20, 27, 28, 35, 36]))
        reads = [genome.read(at, 100, [change] if change else [], flag=flag, quality=quality) for at in starts]
        if len(reads) == 2:
            reads = [read | {"flag": read["flag"] ^ 192 * bool(flag)} for read in mates(*reads, f"p{number}")]
        fragments.append((reads, change))
    bam = genome.bam([read for reads, _ in fragments for read in reads])
    settings = ScanSettings(bam, genome.fasta, platform="illumina", region=f"chr1:{FIRST + 1}-{LAST}")
    (cells,) = Evidence([scanned(genome.folder / "evidence", settings)]).error_counts()
    return ErrorCounts.of(cells), plainly_counted(bases, fragments)


@pytest.mark.parametrize("name", ["miscalls", "positions", "repeats", "sites"])
def test_the_counts_equal_plain_ones(both, name):
    found, expected = (
        Counter({(*map(int, at),): int(t[*at]) for at in np.argwhere(t)}) for t in (getattr(c, name) for c in both)
    )
    assert expected.total() > 150 and found == expected


def test_the_sampled_bases_stand_for_all(both):
    found, expected = (counts.bases for counts in both)
    assert found.sum() == pytest.approx(expected.sum(), rel=0.02)
    for axis in (0, 1):
        assert (abs(found.sum(axis) - expected.sum(axis)) <= 5 * np.sqrt(32 * expected.sum(axis))).all()


@pytest.mark.parametrize(("platform", "length"), [("illumina", 24_000), ("ont", 50_000)])
def test_counts_and_records_are_the_same_however_the_work_is_cut(tmp_path, platform, length):
    sample = ["--length", length, "--contigs", 2, "--depth", 30, "--normal-depth", 20, "--mutations-per-mb", 300]
    run("simulate", "--platform", platform, *sample, "--threads", 1, "--outdir", tmp_path)
    fasta = tmp_path / "reference.fa"

    def outcome(name, shards=1, threads=1, **cut):
        given = {"tumor": tmp_path / "tumor.bam", "fasta": fasta, "normal": tmp_path / "normal.bam", "sample": "s"}
        folders = [
            scanned(tmp_path / f"{name}{n}", ScanSettings(**given, shard=(n, shards), **cut), threads)
            for n in range(1, shards + 1)
        ]
        evidence = [f"--evidence={folder}" for folder in folders]
        run("classify", *evidence, "--fasta", fasta, "--threads", threads, "--outdir", tmp_path / name)
        return Evidence(folders).error_counts(), Result(tmp_path / name).lines

    counts, lines = outcome("whole")
    assert all(part.any() for row in counts for part in ErrorCounts.of(row)) and len(lines) > 20
    assert (counts[0] != counts[1]).any()
    cuts = {"shards": {"shards": 3}, "tasks": {"threads": 2, "task_bases": 7000}, "windows": {"window_bytes": 1}}
    for name, cut in cuts.items():
        cut_counts, cut_lines = outcome(name, **cut)
        assert np.array_equal(cut_counts, counts) and cut_lines == lines, name
