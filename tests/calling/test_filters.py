"""Every FILTER, on reads that fire it and on nearly the same reads that do not.

A case takes a genome and whether to fire, and gives the allele, the reads and the options. LowQual aside, they are
called at --min-qual 0, so that no model's score decides.
"""

import numpy as np
import pytest

from somacall.classify.filters import FILTERS
from tests.builders import Genome, mates, random_bases

POS = 3000


def site(genome, carried, carriers=16, depth=50, seed=0, **fields):
    """Reads over POS from both strands. The fields are those of the reads that carry the alleles."""
    starts = np.random.default_rng(seed).permutation(np.linspace(POS - 85, POS - 25, depth).astype(int)).tolist()
    plain = [genome.read(start, 120, flag=16 * (n % 2)) for n, start in enumerate(starts[carriers:])]
    return plain + [
        genome.read(start, 120, carried, **{"flag": 16 * (n % 2), **fields})
        for n, start in enumerate(starts[:carriers])
    ]


def write_in(genome, pos, bases):
    genome.bases = Genome(genome.folder, genome.bases[:pos] + bases + genome.bases[pos + len(bases) :]).bases


def low_qual(genome, fires):
    reads = site(genome, [snv := genome.snv(POS)], 3 if fires else 20, quality=17 if fires else 35)
    return snv, reads, []


def low_alt_bq(genome, fires):
    return (snv := genome.snv(POS)), site(genome, [snv], quality=15 if fires else 16), []


def low_alt_mq(genome, fires):
    return (snv := genome.snv(POS)), site(genome, [snv], mapq=19 if fires else 20), []


def read_start_end(genome, fires):
    snv, margin = genome.snv(POS), 2 if fires else 12
    starts = [POS - margin - n % 4 if n % 2 else POS + margin + n % 4 - 119 for n in range(16)]
    carriers = [genome.read(start, 120, [snv], flag=16 * (n // 8)) for n, start in enumerate(starts)]
    return snv, carriers + site(genome, [], 0), []


def fragment_end(genome, fires):
    pairs = []
    for n in range(12):
        bases = genome.bases[POS - 100 + n : POS + 1] + genome.bases[POS + 81 : POS + 120 + n]
        clipped = {"start": POS - 100 + n, "cigar": f"{101 - n}M{39 + n}S", "bases": bases}
        pair = (genome.read(POS - 400 + n), clipped) if fires else (clipped, genome.read(POS + 300 + n))
        pairs += mates(*pair, f"p{n}")
    return genome.left_aligned(genome.deletion(POS, 80)), pairs + genome.tiling(2900, 3200, 50, length=150), []


def strand_bias(genome, fires):
    return (snv := genome.snv(POS)), site(genome, [snv], 24, 80, **({"flag": 0} if fires else {})), []


def realignment(genome, fires):
    """Reads that end just past a deletion show a mismatch in its place. Those that go on show a true SNV."""
    write_in(genome, POS - 6, "GTCAGCTAGGCATC")
    deletion, snv = genome.deletion(POS - 1, 3), (POS, "T", "G")
    ends = [POS + 1 if fires else POS + 30 + n for n in range(10)]
    mismatched = [genome.read(end - 90 - n, 90 + n, [snv], flag=16 * (n % 2)) for n, end in enumerate(ends)]
    return snv, mismatched + site(genome, [deletion], 4, 30), []


def low_seq_entropy(genome, fires):
    write_in(genome, POS - 20, "A" * 20 + "CG" + "A" * 20)
    return (deletion := genome.deletion(POS, 1)), site(genome, [deletion], 8 if fires else 20, 80), []


def haplotypes(genome, one, two, foreign=()):
    """Long reads of two haplotypes with these further alleles on 40% of their reads, and reads of neither."""
    write_in(genome, 0, random_bases(12_000))
    sites = [genome.snv(pos) for pos in range(250, 12_000, 500)]
    first, second = ([genome.snv(pos) for pos in places] for places in (one, two))
    reads = genome.tiling(1000, 9000, 24, [(sites[::2], 1), (first, 0.4)], 5000)
    reads += genome.tiling(1000, 9000, 24, [(sites[1::2], 1), (second, 0.4)], 5000, seed=1)
    if foreign:
        reads += genome.tiling(4900, 5100, 8, [([*sites, *map(genome.snv, foreign)], 1)], 5000, seed=2)
    return genome.snv(5000), reads, ["--platform", "hifi", "--germline-resource", genome.vcf(sites)]


def multi_hap(genome, fires):
    return haplotypes(genome, [5000], [5000] * fires)


def no_ancestry(genome, fires):
    return haplotypes(genome, [5000] * (not fires), [], [5000] * fires)


def variant_cluster(genome, fires):
    snvs = [genome.snv(POS + 15 * n) for n in range(-1, 1 + fires)]
    return snvs[1], site(genome, snvs, mapq=40), []


def non_somatic(genome, fires):
    snv = genome.snv(POS)
    return snv, site(genome, [snv]), ["--germline-resource", genome.vcf([(*snv, "AF=0.01" if fires else "AF=1e-5")])]


def paired(genome, carriers, depth):
    snv = genome.snv(POS)
    normal = site(genome, [snv], carriers, depth, seed=1) + genome.tiling(1000, 1200, 30)
    return snv, site(genome, [snv], 40, 100), ["--normal", genome.bam(normal, "normal.bam")]


def germline(genome, fires):
    return paired(genome, 25 * fires, 50)


def normal_artifact(genome, fires):
    return paired(genome, 24 if fires else 1, 200)


def thin_normal(genome, fires):
    return paired(genome, 0, 2 if fires else 30)


def ref_call(genome, fires):
    return (snv := genome.snv(POS)), site(genome, [snv], 2 if fires else 16), ["--genotype", genome.vcf([snv])]


def part_of_allele(genome, fires):
    snv = genome.snv(POS)
    return snv, site(genome, [snv] + [genome.snv(POS + 1)] * fires), ["--genotype", genome.vcf([snv])]


CASES = {
    "LowQual": low_qual,
    "LowAltBQ": low_alt_bq,
    "LowAltMQ": low_alt_mq,
    "ReadStartEnd": read_start_end,
    "FragmentEnd": fragment_end,
    "StrandBias": strand_bias,
    "Realignment": realignment,
    "LowSeqEntropy": low_seq_entropy,
    "MultiHap": multi_hap,
    "NoAncestry": no_ancestry,
    "VariantCluster": variant_cluster,
    "NonSomatic": non_somatic,
    "Germline": germline,
    "NormalArtifact": normal_artifact,
    "ThinNormal": thin_normal,
    "RefCall": ref_call,
    "PartOfAllele": part_of_allele,
}


def test_every_filter_has_its_cases():
    assert sorted(CASES) == sorted(rule.name for rule in FILTERS)


@pytest.mark.parametrize("fires", [True, False], ids=["fires", "spares"])
@pytest.mark.parametrize("name", CASES)
def test_a_filter(genome, call, name, fires):
    allele, reads, options = CASES[name](genome, fires)
    result = call(genome, reads, "--min-qual", 3 if name == "LowQual" else 0, *options)
    assert (name in result.filters(allele)) == fires
    reasons = result.records[allele].info.get("REASONS", ())
    assert any(reason.startswith(f"{name}:") for reason in reasons) == fires
