"""The kernels against a plain count, on generated alignments with every CIGAR operation and flag."""

import os
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pysam
import pytest

from tests.builders import Genome, mates, measured, random_bases

EVERYTHING = {"min_depth": 1, "min_alt": 1, "min_fraction": 0.0}


@pytest.fixture
def every_end_counts(monkeypatch):
    """The plain count knows no fold-backs, which a random error in a palindromic repeat can resemble."""
    monkeypatch.setattr("somacall.evidence.fragments._dispute_false_ends", lambda *_: None)


def repetitive(seed, length=2500):
    rng = np.random.default_rng(seed)
    pieces = [random_bases(rng.integers(1, 4), rng.integers(1 << 30)) * rng.choice([1, 1, 1, 6]) for _ in range(length)]
    return "".join(pieces)[:length]


def wild_read(genome, rng, start, gaps="IDNP"):
    """Aligned blocks between short gaps of any kind, with mismatches, Ns, `=` and clips."""
    at, cigar, bases = start, "", ""
    for block in range(rng.integers(1, 5)):
        if block and gaps:
            kind, size = rng.choice(list(gaps)), int(rng.integers(1, 4))
            cigar, at = cigar + f"{size}{kind}", at + size * (kind in "DN")
            bases += random_bases(size, rng.integers(4)) * (kind == "I")
        size = int(rng.integers(15, 45))
        letters = np.array(list(genome.bases[at : at + size]))
        changed = rng.random(size) < 0.04
        letters[changed] = rng.choice(list("ACGTACGTN="), changed.sum())
        at, cigar, bases = at + size, cigar + f"{size}{rng.choice(list('MM=X'))}", bases + "".join(letters)
    left, right = rng.choice(["", "", "3S", "4H", "4H2S"]), rng.choice(["", "", "3S", "4H"])
    bases = "A" * ("3S" in left) * 3 + "CC" * ("2S" in left) + bases + "TTT" * (right == "3S")
    return {"start": start, "cigar": left + cigar + right, "bases": bases}


def plain_count(genome, path):
    """Depth, reference fragments, and fragments per allele."""
    shown, indels = defaultdict(lambda: defaultdict(list)), defaultdict(set)
    for read in pysam.AlignmentFile(str(path)):
        if read.flag & 0xF04 or read.mapping_quality < 5:
            continue
        pos, query = read.reference_start, 0
        for kind, size in read.cigartuples:
            for offset in range(size if kind in (0, 2, 7, 8) else 0):
                base = "*" if kind == 2 else read.query_sequence[query + offset]
                shown[pos + offset][read.query_name].append(genome.bases[pos + offset] if base == "=" else base)
            if kind in (1, 2):
                inserted = read.query_sequence[query : query + size]
                written = genome.insertion(pos - 1, inserted) if kind == 1 else genome.deletion(pos - 1, size)
                if (allele := genome.left_aligned(written))[0] >= read.reference_start:
                    indels[allele].add(read.query_name)
            pos, query = pos + size * (kind in (0, 2, 3, 7, 8)), query + size * (kind in (0, 1, 4, 7, 8))
    agreed = {
        pos: Counter(seen[0] for seen in by_name.values() if len(set(seen)) == 1) for pos, by_name in shown.items()
    }
    snvs = {
        (pos, genome.bases[pos], base): (len(shown[pos]), bases[genome.bases[pos]], count)
        for pos, bases in agreed.items()
        for base, count in bases.items()
        if base in "ACGT" and base != genome.bases[pos]
    }
    return snvs, {allele: len(names) for allele, names in indels.items()}, shown


def counts_of(table):
    return dict(zip(table.index, zip(table["depth"], table["ref_count"], table["alt_count"], strict=True), strict=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("every_end_counts")
def test_single_reads_equal_a_plain_count(tmp_path, seed):
    rng, genome = np.random.default_rng(seed), Genome(tmp_path, repetitive(seed))
    reads = [
        wild_read(genome, rng, int(start), "IDP" if seed % 2 else "IDNP")
        | {
            "flag": int(rng.choice([0, 16, 0, 16, 0, 16, 256, 512, 1024, 2048])),
            "mapq": int(rng.choice([0, 4, 5, 60, 60, 255])),
        }
        for start in rng.integers(0, 2250, 900)
    ]
    bam = genome.bam(reads)
    table = measured(bam, genome.fasta, **EVERYTHING)
    snvs, indels, shown = plain_count(genome, bam)
    assert len(snvs) > 300 and len(indels) > 100
    assert counts_of(table[table["length"] == 0]) == snvs
    found = table[table["length"] != 0]
    if seed % 2:  # an indel that would move left into a spliced gap has no anchor
        assert found["alt_count"].to_dict() == indels
        assert found["depth"].tolist() == [len(shown[pos]) for pos, _, _ in found.index]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usefixtures("every_end_counts")
def test_overlapping_mates_equal_a_plain_count(tmp_path, seed):
    rng, genome = np.random.default_rng(seed), Genome(tmp_path, repetitive(seed))
    reads = []
    for number, start in enumerate(rng.integers(0, 2100, 500).tolist()):
        second = wild_read(genome, rng, start + int(rng.integers(0, 90)), "")
        reads += mates(wild_read(genome, rng, start, ""), second, f"pair{number}")
    bam = genome.bam(reads)
    assert counts_of(measured(bam, genome.fasta, **EVERYTHING)) == plain_count(genome, bam)[0]


@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_nothing_measured_depends_on_windows_or_tasks(tmp_path, platform):
    rng, genome = np.random.default_rng(7), Genome(tmp_path, repetitive(7, 24_000))
    germline = [genome.snv(pos) for pos in range(300, 23_500, 700)]
    somatic = [genome.deletion(pos, 2) for pos in range(998, 23_000, 1000)] + [genome.deletion(10_990, 30)]
    reads = genome.tiling(0, 23_800, 20, [(germline, 0.5), (somatic, 0.3)], 120 if platform == "illumina" else 4000)
    bam = genome.bam(reads + [wild_read(genome, rng, int(start)) for start in rng.integers(0, 23_000, 600)])
    settings = {
        "platform": platform,
        "germline_resource": genome.vcf(germline),
        "normal": genome.bam(reads[::2], "n.bam"),
    }
    whole = measured(bam, genome.fasta, **settings)
    assert len(whole) > 50 and (whole["phased"].max() > 0.8) == (platform == "ont")
    pd.testing.assert_frame_equal(measured(bam, genome.fasta, window_bytes=1, **settings), whole)
    pd.testing.assert_frame_equal(measured(bam, genome.fasta, task_bases=1, **settings), whole)
    part = measured(bam, genome.fasta, region="chr1:7001-12345", **settings)
    pd.testing.assert_frame_equal(part, whole.query("7000 <= pos < 12345"))


def test_the_kernels_stay_in_bounds():
    if os.environ.get("NUMBA_BOUNDSCHECK"):
        pytest.skip("this is the checked run")
    folder = os.path.dirname(__file__)  # noqa: PTH120
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", folder, "-m", "not real"]
    result = subprocess.run(command, env={**os.environ, "NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:]
