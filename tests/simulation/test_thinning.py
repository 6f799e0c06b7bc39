from dataclasses import replace

import numpy as np
import pandas as pd
import pysam
import pytest

from somacall.formats.vcf import numbers, read_vcf
from somacall.simulation import real_reads
from somacall.simulation.counted_germline import count_germline
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome as Generated
from somacall.simulation.settings import Sequencing, Simulation, Thinning, Tumor
from somacall.simulation.thinning import thin
from somacall.training.recipe.libraries import read_libraries
from tests.builders import Genome, mates, random_bases
from tests.simulation.test_simulate import fractions, support

REPEAT = 1000  # the base before ten copies of AC


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, random_bases(REPEAT) + "G" + "AC" * 10 + "T" + random_bases(5000, 1))


def alleles(table):
    return list(table[["pos", "ref", "alt"]].itertuples(index=False, name=None))


def reads_of(path):
    return {(read.query_name, read.flag): read for read in pysam.AlignmentFile(path).fetch()}


def around(genome, pos, carried, depth=40, **fields):
    """Reads of different ends over `pos`, every other one with the variants."""
    return [genome.read(pos - 20 - i, 100, carried * (i % 2), flag=16 * (i // 2 % 2), **fields) for i in range(depth)]


def thinned(genome, reads, **settings):
    settings = Thinning(genome.bam(reads, "reads.bam"), genome.fasta, **{"spacing": 50} | settings)
    return thin(settings, genome.folder / "out"), reads_of(genome.folder / "out/tumor.bam")


def is_reference(genome, read):
    return read.cigarstring == f"{read.query_length}M" and genome.bases.startswith(
        read.query_sequence, read.reference_start
    )


def test_counting_left_aligns_and_leaves_out_poor_reads(genome):
    reads = [genome.read(960 - i, 100, [genome.deletion(REPEAT + 2 * (i % 7), 2)] * (i % 2)) for i in range(24)]
    reads += [genome.read(910 + i, 100) for i in range(10)]  # they end in the repeat
    reads += around(genome, 2000, [genome.snv(2000)], 18) + around(genome, 3000, [genome.snv(3000)], mapq=19)
    reads += [read | {"flag": 1024} for read in around(genome, 4000, [genome.snv(4000)])]
    reads += [
        genome.read(4950 + i, 100, [genome.snv(5000)] * (i < 7) + [genome.snv(5020)] * (i < 5)) for i in range(30)
    ]
    counted = count_germline(Thinning(genome.bam(reads), genome.fasta))
    assert alleles(counted) == [genome.deletion(REPEAT, 2), genome.snv(2000), genome.snv(5000)]
    assert counted["heterozygous"].tolist() == [True, False, False]
    assert counted.loc[0, ["alt_count", "depth", "repeat", "end"]].tolist() == [12, 24, 20, REPEAT + 21]


@pytest.mark.parametrize("kind", ["snv", "deletion", "insertion"])
def test_carriers_stay_untouched_and_the_rest_become_reference_reads(genome, kind):
    made = {"snv": genome.snv(2000), "deletion": genome.deletion(2000, 7), "insertion": genome.insertion(2000, "GATTC")}
    variant = genome.left_aligned(made[kind])
    reads = around(genome, 2000, [variant])
    reads = [read | {"quality": 20 + np.arange(len(read["bases"])) % 17} for read in reads]
    truth, after = thinned(genome, reads, fractions=(0.15, 0.15))
    before = reads_of(genome.folder / "reads.bam")
    assert alleles(truth) == [variant] and truth.loc[0, ["alt_count", "depth"]].tolist() == [6, 40]
    carriers = [key for key, read in after.items() if not is_reference(genome, read)]
    assert len(carriers) == 6 and all(after[key].to_string() == before[key].to_string() for key in carriers)
    for key, read in after.items():
        five_prime = slice(-10, None) if read.is_reverse else slice(10)
        assert read.query_length == before[key].query_length
        assert read.query_qualities[five_prime] == before[key].query_qualities[five_prime]


@pytest.mark.parametrize("sign", [1, -1])
def test_stutter_moves_with_the_allele(genome, sign):
    def longer(units):
        return [genome.insertion(REPEAT, "AC" * units) if sign > 0 else genome.deletion(REPEAT, 2 * units)]

    reads = [genome.read(930 + i, 140, longer(3) * (i % 2)) for i in range(40)]
    reads += [genome.read(900 + i, 160, longer(4), name=f"stutter{i}") for i in range(6)]
    settings = Thinning(genome.bam(reads, "reads.bam"), genome.fasta, split=True, min_molecules=2)
    assert alleles(thin(settings, genome.folder)) == longer(3)
    normal = reads_of(genome.folder / "normal.bam").values()
    gaps = {(read.query_name[0], tuple(read.cigartuples[1:2])) for read in normal}
    assert gaps == {("r", ()), ("s", ((1 if sign > 0 else 2, 2),))}


def test_an_allele_in_a_clip_or_as_mismatches_is_reverted_too(genome):
    variant, snv = genome.left_aligned(genome.deletion(2000, 9)), genome.snv(3000)
    pos, reads = variant[0], around(genome, 2000, [variant]) + around(genome, 3000, [snv])
    for i in range(8):
        ending, starting = genome.read(pos - 80 - i, 100 + i, [variant]), genome.read(pos - 7, 100 + i, [variant])
        size = len(ending["bases"])
        reads += [
            ending | {"cigar": f"{size - 10}M10S", "name": f"clipped{i}"},
            ending | {"cigar": f"{size}M", "name": f"mismatched{i}", "flag": 16},
            starting | {"cigar": f"8S{size - 8}M", "start": pos + 10, "name": f"starting{i}"},
            genome.read(2903 - i, 100 + i, [snv], name=f"snv{i}") | {"cigar": f"{97 + i}M3S"},
        ]
    reads = [read | {"mapq": 10} if "name" in read else read for read in reads]
    truth, _ = thinned(genome, reads, split=True, min_molecules=2)
    normal = reads_of(genome.folder / "out/normal.bam").values()
    assert len(truth) == 2 and {read.query_name[:2] for read in normal} >= {"cl", "mi", "st", "sn"}
    assert all(is_reference(genome, read) for read in normal)


def test_mates_and_copies_are_one_molecule(genome):
    variant, reads = genome.snv(2000), []
    for i in range(30):
        first, second = (genome.read(start, 100, [variant] * (i % 2)) for start in (1920 + i, 1950 + i))
        trimmed = first | {"start": first["start"] + 3, "cigar": "3S97M"}
        reads += mates(first, second, f"{i}.a") + mates(trimmed, second, f"{i}.b")
        reads += [read | {"flag": read["flag"] | 1024} for read in mates(first, second, f"{i}.c")]
    truth, after = thinned(genome, reads, fractions=(0.2, 0.2))
    assert truth.loc[0, ["alt_count", "depth"]].tolist() == [6, 30]
    carries = pd.DataFrame(
        (name.split(".")[0], read.query_alignment_sequence[2000 - read.reference_start] == variant[2])
        for (name, _), read in after.items()
    )
    assert sorted(carries.groupby(0)[1].sum()) == [0] * 24 + [6] * 6


def test_amplicon_reads_are_molecules_of_their_own(genome):
    reads = [genome.read(1950, 100, [genome.snv(2000)] * (i % 2)) for i in range(100)]
    assert thinned(genome, reads)[0].empty
    assert thinned(genome, reads, keep_duplicates=True, fractions=(0.1, 0.1))[0]["alt_count"].tolist() == [10]


def test_which_alleles_are_thinned_and_which_stay_in_the_resource(genome):
    places = [2000, 2010, 3000, 3030, 4000, 5000]
    reads = [read for pos in (2000, 3000, 4000, 5000) for read in around(genome, pos, [*map(genome.snv, places)])]
    truth, _ = thinned(genome, reads, spacing=100)
    assert truth["pos"].tolist() in ([3000, 4000, 5000], [3030, 4000, 5000])
    resource = read_vcf(genome.folder / "out/germline.vcf.gz", info=["AF"]).records
    assert sorted([*resource["pos"], *truth["pos"]]) == places and (numbers(resource["info_AF"]) == 0.5).all()
    assert len(thinned(genome, reads, count=2)[0]) == 2
    assert thinned(genome, reads, min_molecules=17)[0].empty
    listed = genome.vcf([genome.snv(4000), genome.snv(5000), genome.snv(5005)])
    assert thinned(genome, reads, germline=listed)[0]["pos"].tolist() == [4000]


def test_a_count_of_zero_gives_the_reads_and_their_resource(genome):
    truth, after = thinned(genome, around(genome, 2000, [genome.snv(2000)]), count=0)
    before = reads_of(genome.folder / "reads.bam")
    assert truth.empty and [read.to_string() for read in after.values()] == [r.to_string() for r in before.values()]
    assert alleles(read_vcf(genome.folder / "out/germline.vcf.gz").records) == [genome.snv(2000)]


@pytest.mark.parametrize("follows", [True, False])
def test_a_long_reads_repeat_indel_must_follow_a_haplotype(genome, follows):
    snvs, indel = [genome.snv(pos) for pos in (600, 1400, 1800)], genome.deletion(REPEAT, 2)
    reads = [genome.read(i, 2500, snvs * (i % 2) + [indel] * (i // (1 if follows else 2) % 2)) for i in range(40)]
    counted = count_germline(Thinning(genome.bam(reads, header=["@RG\tID:a\tPL:PACBIO"]), genome.fasta))
    assert counted["heterozygous"].tolist() == [True, follows, True, True]


@pytest.mark.parametrize("both_strands", [True, False])
def test_a_nanopore_allele_must_be_on_both_strands(genome, both_strands):
    carried = [genome.snv(600), genome.deletion(REPEAT, 4)]
    reads = [genome.read(i, 2500, carried * (i % 2), flag=16 * (i // (1 + both_strands) % 2)) for i in range(40)]
    counted = count_germline(Thinning(genome.bam(reads, header=["@RG\tID:a\tPL:ONT"]), genome.fasta))
    assert counted["heterozygous"].tolist() == [both_strands] * 2


@pytest.mark.parametrize("platform", ["illumina", "hifi"])
def test_a_pair_across_windows_shows_its_truth(tmp_path, monkeypatch, platform):
    library = Sequencing(platform, depth=70)
    simulate(Simulation(Generated(length=40_000, contigs=2), tumor=Tumor(0), library=library), tmp_path)
    monkeypatch.setattr(real_reads, "_WINDOW", 5000)
    settings = Thinning(tmp_path / "tumor.bam", tmp_path / "reference.fa", spacing=300, depth=40, normal_depth=20)
    germline, out = count_germline(settings), tmp_path / "out"
    truth = thin(settings, out, germline)
    assert len(truth) >= 5 and truth["fraction"].between(0.06, 0.4).all() and truth["alt_count"].min() >= 5
    plain = truth[truth["repeat"] <= 12]  # a pileup also counts the reads that end inside a repeat
    assert fractions(out / "tumor.bam", plain) == pytest.approx(plain["fraction"].to_numpy(), abs=0.06)
    snvs = truth[truth["ref"].str.len() == truth["alt"].str.len()]
    assert not any(any(shown.values()) for shown in support(out / "normal.bam", snvs))
    assert platform == "illumina" or len(snvs) <= germline["heterozygous"].sum() / 3 + 1
    after = reads_of(out / "tumor.bam")
    for read in filter(lambda read: read.is_paired, after.values()):
        assert read.next_reference_start == after[read.query_name, read.flag ^ 0xF0].reference_start
    assert thin(settings, tmp_path / "again").equals(truth)
    assert not thin(replace(settings, seed=2), tmp_path / "again", germline).equals(truth)


def test_the_command_thins_a_cram(somacall, genome):
    options = ["--reads", genome.bam(around(genome, 2000, [genome.snv(2000)]), "in.cram"), "--fasta", genome.fasta]
    assert "1 alleles thinned" in somacall("synthesize", "--thin", *options, "--outdir", genome.folder).stdout
    assert "needs --thin" in somacall("synthesize", *options, "--min-molecules", 3, fails=True).stderr
    assert "not apply" in somacall("synthesize", "--thin", *options, "--spectrum", "uv", fails=True).stderr


@pytest.mark.real
def test_the_libraries_are_split_by_person(data):
    libraries = read_libraries(data)
    assert all(library.reads.exists() and library.fasta.exists() for library in libraries)
    folds = {(library.person, library.fold) for library in libraries}
    assert len(folds) == len(dict(folds)) and folds >= {("NA12878", 0), ("NA12892", 0), ("HG002", 1)}
    trainable = [library for library in libraries if library.trainable]
    assert not any(library.tumor or library.platform == "ont" for library in trainable)
    assert len({(library.platform, library.hard, library.fold) for library in trainable}) >= 7
    assert sum(library.group == "tp53-exomes" for library in libraries) == 30
