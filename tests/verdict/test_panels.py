"""Identity and contamination on as few SNPs as a panel has, and normals that are not what they should be."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.tumor_tables import Tables, Tumor
from somacall.verdict import identity
from somacall.verdict.contamination import estimate_contamination
from somacall.verdict.identity import check_pair

SEEDS = range(20)


class Panel:
    """Common SNPs, three to a gene. A quarter of the genes are in LOH."""

    def __init__(self, seed, snps=45, purity=0.7):
        self.rng, gene = np.random.default_rng(seed), np.arange(snps) // 3
        self.frequency = self.rng.uniform(0.05, 0.8, snps)
        self.where = {"chrom": (gene % 22 + 1).astype(str), "pos": 10**7 * (1 + gene // 22) + 2000 * np.arange(snps)}
        self.patient = self.haplotypes()
        kept = np.where(self.rng.random(snps) < 0.25, 0, 0.5)[gene]
        self.tumor = purity * (kept * self.patient[0] + (1 - kept) * self.patient[1])
        self.tumor += (1 - purity) * self.patient.mean(axis=0)

    def haplotypes(self):
        return self.rng.random((2, len(self.frequency))) < self.frequency

    def sites(self, normal=None, contamination=0.0):
        fractions = {"tumor": (1 - contamination) * self.tumor + contamination * self.haplotypes().mean(axis=0)}
        columns = {**self.where, "population_af": self.frequency}
        for sample, fraction in (fractions | ({} if normal is None else {"normal": normal})).items():
            alt = self.rng.binomial(400, fraction.clip(0.0005, 0.9995))
            columns |= {f"{sample}_ref": 400 - alt, f"{sample}_alt": alt}
        return pd.DataFrame(columns)


def test_identity_on_45_snps():
    panels = [Panel(seed) for seed in SEEDS]
    own = [check_pair(panel.sites(panel.patient.mean(axis=0))).state for panel in panels]
    others = [check_pair(panel.sites(panel.haplotypes().mean(axis=0))).state for panel in panels]
    assert set(own) == {identity.MATCHED}
    assert others.count(identity.DIFFERENT) >= 17 and identity.MATCHED not in others


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("purity", "share"), [(0.7, 0), (0.92, 0), (0.7, 0.03), (0.7, 0.1), (0.7, 0.3)])
def test_contamination_on_45_snps(purity, share, paired):
    panels = [Panel(seed, purity=purity) for seed in SEEDS]
    found = [estimate_contamination(p.sites(p.patient.mean(axis=0) if paired else None, share)) for p in panels]
    assert sum(value == pytest.approx(share, rel=0.4, abs=0.005) for value in found) >= 17, found
    assert all(value is None or (value >= 0.02) == (share > 0) for value in found), found


@pytest.mark.real
@pytest.mark.parametrize("share", [0.01, 0.03, 0.05, 0.08])
def test_real_mixtures(data, share):
    names = ["chrom", "pos", "tumor_ref", "tumor_alt", "tumor_other", "population_af"]
    path = data / f"contamination/NA12891_{share}_NA12892_{1 - share:.2f}.table.gz"
    sites = pd.read_csv(path, sep="\t", comment="#", header=0, names=names, dtype={"chrom": str})
    assert estimate_contamination(sites) == pytest.approx(share, abs=0.006)
    covered = sites[sites["tumor_ref"] + sites["tumor_alt"] >= 50]
    found = [estimate_contamination(covered.sample(200, random_state=seed)) for seed in range(12)]
    assert sum(value == pytest.approx(share, abs=0.016, rel=0.4) for value in found) >= 9, found


@pytest.mark.parametrize("listed", [True, False])
def test_a_normal_that_lost_a_haplotype_is_still_the_patients(listed):
    sites = Tables(Tumor(0.6, 50, 30, megabases=3), seed=3).sites
    lost = (sites["chrom"] == "chr1") & sites["pos"].between(500_000, 900_000)
    rng, depth = np.random.default_rng(0), sites["normal_ref"] + sites["normal_alt"]
    alt = sites["normal_alt"].mask(
        lost, depth * (rng.random(len(sites)) < (2 * sites["normal_alt"] / depth).round() / 2)
    )
    sites = sites.assign(normal_alt=alt, normal_ref=depth - alt)
    pair = check_pair(sites if listed else sites.assign(population_af=np.nan))
    assert pair.state == identity.MATCHED and list(pair.losses.spans) == ["chr1"]
    assert pair.losses.spans["chr1"].ravel() == pytest.approx([500_000, 900_000], abs=20_000)


def test_a_normal_made_of_the_tumors_reads():
    sites, rng = Tables(Tumor(0.6, 100, 0, megabases=6), seed=1).sites, np.random.default_rng(0)
    half = {f"normal_{base}": rng.binomial(sites[f"tumor_{base}"], 0.5) for base in ("ref", "alt")}
    assert check_pair(sites.assign(**half)[:1000]).state == identity.SAME_READS
    rest = {f"tumor_{base}": sites[f"tumor_{base}"] - half[f"normal_{base}"] for base in ("ref", "alt")}
    assert check_pair(sites.assign(**half, **rest)).state == identity.BOTH_TUMOR
