"""However the reads come, in lanes, with `=`, spliced or piled too deep, the evidence is that of the plain case."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from somacall.errors import InputError
from somacall.scan.plan import make_plan
from somacall.scan.reader import Reader
from somacall.scan.settings import ScanSettings
from tests.builders import Genome, mates, measured, operations, random_bases


def molecules(genome, count=600, umis=False):
    """Read pairs, of which a third carry an SNV, a doublet and a long deletion."""
    rng, changes = np.random.default_rng(1), [*map(genome.snv, (2500, 2700, 2701)), genome.deletion(3000, 40)]
    for number, start in enumerate(rng.integers(2200, 3200, count).tolist()):
        own, size = changes * (number % 3 == 0), int(rng.integers(130, 260))
        tags = {"RX": random_bases(8, number)} if umis else {}
        first, second = (genome.read(at, 101, own, tags=tags) for at in (start, start + size - 101))
        yield first | {"insert": size}, second | {"insert": -size}


def pairs(made, prefix):
    return [read for number, pair in enumerate(made) for read in mates(*pair, f"{prefix}{number}")]


@pytest.mark.parametrize(("umis", "window_bytes"), [(False, 24_000_000), (True, 20_000)])
def test_lanes_are_read_as_their_merged_file(tmp_path, umis, window_bytes):
    genome = Genome(tmp_path)
    made = list(molecules(genome, umis=umis))
    one, other = pairs(made[:450], "a"), pairs(made[150:][::-1], "b")  # half of the molecules are in both
    lanes = genome.bam(one, "a.bam", raw=True), genome.bam(other, "b.cram", raw=True), genome.bam([], "c.bam", raw=True)
    table = measured(lanes, genome.fasta, window_bytes=window_bytes)
    merged = measured(genome.bam(one + other, raw=True), genome.fasta)
    pd.testing.assert_frame_equal(table, merged)
    once = measured(genome.bam(pairs(made, "m"), "once.bam", raw=True), genome.fasta)
    assert len(table) == 3 and table["depth"].tolist() == pytest.approx(once["depth"].tolist(), rel=0.05)


def test_what_is_no_further_lane_is_refused(tmp_path):
    genome = Genome(tmp_path)
    reads, others = (genome.tiling(0, 900, 10, seed=seed) for seed in (1, 2))
    first = genome.bam(reads, "a.bam", header=["@RG\tID:1\tSM:one"])
    long = [genome.read(0, 3000, name="0a1b2c3d-0000-1111-2222-333344445555")]
    for second, settings, cause in (
        (first, {}, "holds reads that"),
        (genome.bam(reads + others, "merged.bam"), {}, "holds reads that"),
        (genome.bam(others, "b.bam", header=["@RG\tID:1\tSM:two"]), {}, "its sample is two"),
        (genome.bam(long, "c.bam"), {}, "its reads are ont"),
        (genome.bam(others, "d.bam"), {"tumor_index": tmp_path / "a.bam.bai"}, "number of indexes"),
        (tmp_path / "d.bam", {"normal": tmp_path / "d.bam"}, "both tumor and normal"),
    ):
        with pytest.raises(InputError, match=cause):
            make_plan(ScanSettings((first, second), genome.fasta, **settings))


def test_every_resource_is_used(tmp_path):
    genome = Genome(tmp_path)
    one, both, other = snvs = [genome.snv(pos) for pos in (1000, 2000, 3000)]
    path = genome.bam(genome.tiling(900, 3100, 20, [(snvs, 0.5)]))
    resources = (
        genome.vcf([(*one, "AF=0.5"), (*both, "AF=0.0001")], "a.vcf"),
        genome.vcf([(*both, "AF=0.25"), (*other, "AF=0.125")], "b.vcf"),
    )
    assert measured(path, genome.fasta, germline_resource=resources)["population_af"].tolist() == [0.5, 0.25, 0.125]


def with_equals(genome, read, every):
    bases, pos, query = list(read["bases"]), read["start"], 0
    for size, kind in operations(read["cigar"]):
        for offset in range(size * (kind == "M")):
            if bases[query + offset] == genome.bases[pos + offset] and every(query + offset):
                bases[query + offset] = "="
        pos, query = pos + size * (kind in "MD"), query + size * (kind in "MIS")
    return read | {"bases": "".join(bases)}


@pytest.mark.parametrize(("umis", "every"), [(False, lambda _: True), (True, lambda _: True), (False, (100).__eq__)])
def test_equals_signs_are_the_references_bases(tmp_path, umis, every):
    genome = Genome(tmp_path)
    made = list(molecules(genome, 300, umis))
    reads = pairs(made, "a") + pairs(made, "b")
    plain = measured(genome.bam(reads, raw=True), genome.fasta)
    spelled = measured(genome.bam([with_equals(genome, read, every) for read in reads], raw=True), genome.fasta)
    assert len(plain) == 3
    pd.testing.assert_frame_equal(spelled, plain)


def test_spliced_reads_give_no_deletion(tmp_path):
    genome = Genome(tmp_path)
    snv, reads = genome.snv(2995), []
    transcript = genome.bases[:2995] + snv[2] + genome.bases[2996:3000] + genome.bases[3200:]
    for start in range(2901, 2990):
        before = 3000 - start  # an aligner clips what is too short to place beyond the intron
        cigar = f"{before}M{100 - before}S" if before > 70 else f"{before}M200N{100 - before}M"
        reads.append({"start": start, "cigar": cigar, "bases": transcript[start : start + 100]})
    assert measured(genome.bam(reads), genome.fasta).index.tolist() == [snv]


@pytest.mark.parametrize("layout", ["tumor", "lanes", "normal"])
def test_a_pile_over_the_depth_limit_is_passed_over(tmp_path, monkeypatch, layout):
    genome = Genome(tmp_path, random_bases(20_000))
    snvs = [genome.snv(pos) for pos in (3000, 7990, 10_500, 12_010, 17_000)]
    plain, pile = genome.tiling(0, 19_900, 12, [(snvs, 0.5)]), [genome.read(10_000 + n % 500) for n in range(3000)]
    expected = measured(genome.bam(plain, "plain.bam"), genome.fasta)
    tumor, normal = {
        "tumor": (genome.bam(plain + pile), None),
        "lanes": ((genome.bam(plain + pile[:1500], "a.bam"), genome.bam(pile[1500:], "b.bam")), None),
        "normal": (tmp_path / "plain.bam", tmp_path / "tumor.bam"),
    }[layout]
    monkeypatch.setattr("somacall.formats.stream.MAX_BUFFER", 500_000)
    for sizes in ({"window_bytes": 1}, {"window_bytes": 100_000, "task_bases": 10_000}):
        table = measured(tumor, genome.fasta, normal=normal, **sizes)
        assert table["alt_count"].to_dict() == expected["alt_count"].drop([snvs[2]]).to_dict()
        plan, too_deep = make_plan(ScanSettings(tumor, genome.fasta, normal, assay="wgs", **sizes)), []
        with closing(Reader(plan)) as reader:
            for task in plan.tasks():
                for _ in reader.windows(task):
                    assert all(stream.reads.nbytes + stream.buffer.nbytes < 501_000 for stream in reader.streams)
                too_deep += [pos for start, end in reader.too_deep.tolist() for pos in range(start, end, 1000)]
        assert too_deep == [9000, 10_000, 11_000]
