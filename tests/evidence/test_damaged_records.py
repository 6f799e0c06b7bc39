"""Damaged records are refused, or read within their bounds: this folder also runs with bounds checking on."""

import gzip
import struct

import numpy as np
import pysam
import pytest

from somacall.errors import InputError
from somacall.formats.records import DAMAGED, READ, RECORD, USED, ReadRules, admit
from somacall.kernels import kernel
from tests.builders import Genome, each_batch, measured, random_bases


@kernel
def admitted(records, data, reads, buffer):
    return admit(records[0], data, ReadRules(5, False, False), reads[0], buffer, 0)[0]


def fate_of(cigar=((10, 0),), cut=0, **fields):
    data = (
        b"r\0\0\0" + b"".join(struct.pack("<I", size << 4 | kind) for size, kind in cigar) + b"\x12" * 5 + b"\x20" * 10
    )
    records = np.zeros(1, RECORD)
    for name, value in ({"mapq": 60, "name_size": 4, "n_cigar": len(cigar), "length": 10} | fields).items():
        records[name] = value
    return admitted(
        records, np.frombuffer(data, np.uint8)[: len(data) - cut].copy(), np.zeros(1, READ), np.zeros(99, np.uint8)
    )


def test_a_record_must_agree_with_itself():
    assert fate_of() == USED
    for damage in (
        {"cut": 1}, {"length": -1}, {"length": 2**30}, {"n_cigar": 2**32 - 1}, {"name_size": 60_000}, {"start": -1},
        {"start": 2**40}, {"cigar": [(11, 0)]}, {"cigar": [(10, 0), (1, 9)]},
        {"cigar": [(10, 0), *[(2**28 - 1, 2)] * 9]},
    ):  # fmt: skip
        assert fate_of(**damage) == DAMAGED, damage


def rewritten(path, content):
    with pysam.BGZFile(str(path), "wb0", None) as file:  # stored, so that one index fits every copy
        file.write(content)


@pytest.mark.parametrize("umis", [False, True])
def test_randomly_damaged_files_are_refused_or_read(tmp_path, umis):
    genome, rng = Genome(tmp_path), np.random.default_rng(0)
    reads = genome.tiling(2900, 3100, 8, [([genome.snv(3000), genome.deletion(3030, 12)], 0.6)], 60)
    if umis:
        reads = [r | {"tags": {"XB": [1, 2], "MC": "60M", "RX": random_bases(8, n)}} for n, r in enumerate(reads)] * 2
    normal, path = genome.bam(reads, "normal.bam"), genome.bam(reads, raw=umis)
    whole, outcomes = gzip.decompress(path.read_bytes()), []
    rewritten(path, whole)
    pysam.index(str(path))
    for _ in range(100):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(100, len(content), 3)] = rng.integers(0, 256, 3)
        rewritten(path, content.tobytes())
        try:
            for batch in each_batch(path, genome.fasta, normal=normal, platform="illumina", min_alt=1):
                rows = np.arange(len(batch.features))
                assert len(batch.pileups(rows)) == len(batch.images(rows, (8, 40)))
            outcomes.append("read")
        except InputError:
            outcomes.append("refused")
    assert set(outcomes) == {"read", "refused"}


def test_a_read_that_runs_far_past_its_contig_is_refused(tmp_path):
    genome = Genome(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        measured(genome.bam([genome.read(100) | {"cigar": "50M2000000D50M"}]), genome.fasta)


def test_a_damaged_block_is_refused(tmp_path):
    genome = Genome(tmp_path)
    path = genome.bam(genome.tiling(0, 5800, 60))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        measured(path, genome.fasta)


@pytest.mark.parametrize("depths", [(10, 60), (60, 10)])
def test_the_index_of_an_earlier_copy_is_refused(tmp_path, depths):
    genome, index = Genome(tmp_path), tmp_path / "tumor.bam.bai"
    genome.bam(genome.tiling(0, 5800, depths[0]))
    earlier = index.read_bytes()
    path = genome.bam(genome.tiling(0, 5800, depths[1]))
    index.write_bytes(earlier)
    with pytest.raises(InputError, match="index"):
        measured(path, genome.fasta)


def test_odd_but_legal_contigs_bases_and_ends_are_read(tmp_path):
    plain = Genome(tmp_path)
    bases = plain.bases[:3000].lower() + "R" + plain.bases[3001:]
    genome = Genome(tmp_path, bases, "HLA-A*01:01:01:01")
    genome.bases = plain.bases
    first, last, ambiguous = genome.snv(0), genome.snv(5999), genome.snv(3000)
    reads = [genome.read(start, 100, [first, ambiguous, last]) for start in (0, 2950, 5900) for _ in range(5)]
    hanging = {"start": 5950, "cigar": "100M", "bases": genome.bases[5950:] + "A" * 50}
    only_clips = {"start": 10, "cigar": "5I5S", "bases": "ACGTACGTAC"}
    assert measured(genome.bam([*reads, *[hanging, only_clips] * 4]), genome.fasta).index.tolist() == [first, last]


def test_a_cigar_too_long_for_its_field_is_read(tmp_path):
    genome = Genome(tmp_path, Genome(tmp_path).bases * 20)
    snv = genome.snv(90_000)
    read = genome.read(0, 100_000, [snv]) | {"cigar": "1M1=" * 50_000}
    assert measured(genome.bam([read] * 4), genome.fasta).index.tolist() == [snv]
    tagged = [read | {"tags": {"dx": dx}} for dx in (0, 0, 0, 1, -1)]
    assert measured(genome.bam(tagged), genome.fasta)["alt_count"].tolist() == [4]
