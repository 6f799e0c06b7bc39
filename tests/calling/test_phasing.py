import subprocess
import sys

import numpy as np
import pandas as pd
import pysam
import pytest

from somacall.store.evidence import Evidence
from tests.builders import Genome, measured, random_bases
from tests.calling.conftest import run


def switches(sites, truth):
    """Neighbouring sites that both phase in one set, and how many of those pairs they phase differently."""
    both = sites[sites["phase_set"] >= 0].merge(truth, on="pos", suffixes=("", "_true"))
    joined = (both["phase_set"].diff() == 0) & (both["phase_set_true"].diff() == 0)
    flips = (both["alt_haplotype"].diff() != 0) != (both["alt_haplotype_true"].diff() != 0)
    return int(joined.sum()), int((joined & flips).sum())


def phased(path):
    calls = ((record.start, record.samples[0]) for record in pysam.VariantFile(str(path)))
    rows = [
        (pos, call.get("PS") or 0, call["GT"][0]) for pos, call in calls if call.phased and len(set(call["GT"])) == 2
    ]
    return pd.DataFrame(rows, columns=["pos", "phase_set", "alt_haplotype"])


@pytest.mark.parametrize(
    ("reads", "region"),
    [("ont/HG002.chr20.bam", "chr20:5020000-5100000"), ("hifi/HG002.chr20.bam", "chr20:8990000-9110000")],
)
def test_phasing_agrees_with_whatshap_on_real_reads(data, tmp_path, reads, region):
    bam, fasta = data / "reads" / reads, data / "reference/GRCh38.partial.fa.gz"
    germline, sites = data / "germline_truth/HG002.GRCh38.chr20.vcf.gz", tmp_path / "sites.vcf"
    subprocess.run(["bcftools", "view", "-v", "snps", "-m2", "-M2", "-r", region, "-o", sites, germline], check=True)
    sites.write_text(sites.read_text().replace("0|1", "0/1").replace("1|0", "0/1"))
    whatshap = [sys.executable, "-m", "whatshap", "phase", "--no-reference", "--ignore-read-groups"]
    subprocess.run([*whatshap, "-o", tmp_path / "theirs.vcf", sites, bam], check=True, capture_output=True)
    run(
        "scan",
        "--tumor",
        bam,
        "--fasta",
        fasta,
        "--germline-resource",
        germline,
        "--region",
        region,
        "--outdir",
        tmp_path,
    )
    theirs = phased(tmp_path / "theirs.vcf")
    pairs, wrong = switches(Evidence([tmp_path]).read("sites"), theirs)
    assert pairs >= 0.9 * len(theirs) > 30 and wrong == 0


def imbalanced(tmp_path, *more):
    """Long reads of two haplotypes, five or two to one, with a heterozygous site every 900 bases."""
    genome = Genome(tmp_path, random_bases(40_000))
    sites = [genome.snv(pos) for pos in range(450, 40_000, 900)]
    sides = np.random.default_rng(0).integers(2, size=len(sites))
    one, two = ([site for site, side in zip(sites, sides, strict=True) if side == wanted] for wanted in (0, 1))
    extra = [[genome.snv(pos) for pos in positions] for positions in more] + [[], [], []]
    reads = genome.tiling(0, 39_000, 50, [(one, 1), (extra[0] + extra[1], 0.4)], 6000)
    reads += genome.tiling(0, 39_000, 25 if more else 10, [(two, 1), (extra[1], 0.4)], 6000, seed=1)
    foreign = genome.tiling(19_000, 21_000, 6 * bool(extra[2]), [(one + two + extra[2], 1)], 12_000, seed=2)
    truth = pd.DataFrame({"pos": [site[0] for site in sites], "phase_set": 0, "alt_haplotype": sides})
    return genome, genome.bam(reads + foreign), genome.vcf(sites), truth


def test_phase_sets_hold_under_imbalance_and_across_shards(tmp_path):
    genome, bam, resource, truth = imbalanced(tmp_path)
    run("scan", "--tumor", bam, "--fasta", genome.fasta, "--germline-resource", resource, "--outdir", tmp_path)
    pairs, wrong = switches(Evidence([tmp_path]).read("sites"), truth)
    assert pairs >= len(truth) - 4 and wrong == 0


def test_haplotype_filters_spare_an_allele_on_one_haplotype(tmp_path, call):
    genome, bam, resource, _ = imbalanced(tmp_path, [10_000], [30_000], [20_000])
    row = measured(bam, genome.fasta, germline_resource=resource).loc[genome.snv(10_000)]
    assert row["hap_alt"] == row["alt_count"] < row["hap_depth"] and row["other_hap_depth"] > 4
    result = call(genome, bam, "--germline-resource", resource)
    assert result.passed == [genome.snv(10_000)]
    assert "MultiHap" in result.filters(genome.snv(30_000)) and "NoAncestry" in result.filters(genome.snv(20_000))
