"""An assay's depths and SNP counts on a genome of human size, drawn without reads, for copy number by gene.

It has faults that the read simulator lacks: noise with heavy tails, a factor for each gene in each library,
a GC curve for each library, and batches. Tumors change whole arms or large parts of them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.tumor_tables import DIPLOID
from somacall.annotation.copy_number import gene_copy_numbers, is_biased
from somacall.annotation.copy_scale import TumorFacts
from somacall.annotation.depth_ratios import depth_ratios
from somacall.scan.usual_depths import UsualDepths
from somacall.verdict.profile import estimate_profile
from somacall.verdict.sites import places

LENGTHS = {f"chr{number}": (250 - 9 * number) * 10**6 for number in range(1, 23)} | {"chrX": 156 * 10**6}
TARGET, SNPS_PER_TARGET = 200, 0.4


@dataclass(frozen=True)
class Case:
    purity: float = 0.4
    depth: float = 150  # molecules
    normal_depth: float = 0
    states: tuple = tuple(DIPLOID.items())
    male: bool = False
    events: int = 5  # genes with eight copies, and as many with none
    decoys: int = 2  # genes with one copy, and as many with four
    somatic: int = 0
    fit_purity: bool = True


class Assay:
    def __init__(self, genes, noise=0.06, by_gene=1.0, seed=1):
        """`noise` scales what differs between libraries, and `by_gene` the part that a gene's targets share."""
        self.rng, self.noise, self.gene_noise = np.random.default_rng(seed), noise, noise * by_gene
        rng, sizes = self.rng, np.array(list(LENGTHS.values()))
        contig = np.sort(rng.choice(len(sizes), genes, p=sizes / sizes.sum()))
        rank, count = np.arange(genes) - np.searchsorted(contig, contig), np.bincount(contig)[contig]
        first = (sizes[contig] * (rank + 0.3 * rng.random(genes)) / count).astype(int)
        self.exons = (rng.geometric(1 / 9, genes) + 1).clip(max=40)
        self.gene = np.arange(genes).repeat(self.exons)
        start = first[self.gene] + 2000 * (np.arange(len(self.gene)) - np.searchsorted(self.gene, self.gene))
        gc = (rng.normal(0.48, 0.06, genes)[self.gene] + rng.normal(0, 0.05, len(start))).clip(0.2, 0.8)
        self.targets = pd.DataFrame({
            "chrom": pd.Index(LENGTHS, dtype="str")[contig[self.gene]], "start": start, "end": start + TARGET,
            "gc": gc, "low_mapq_depth": 0.0, "fragments": 1.8,
        })  # fmt: skip
        self.on_x = (self.targets["chrom"] == "chrX").to_numpy()
        self.capture = rng.normal(-0.12, 0.45, len(start)) + rng.normal(0, 0.2, genes)[self.gene]
        self.batches = (
            rng.normal(0, noise, (2, len(start))) + rng.normal(0, self.gene_noise / 2, (2, genes))[:, self.gene]
        )

    def library(self, depth, amount):
        """Each target's depth, where the average cell has `amount` copies."""
        rng, strong = self.rng, (self.targets["gc"].to_numpy() - 0.48) / 0.1
        bias = self.capture + rng.normal(0, 0.12) * strong - rng.uniform(0, 0.12) * strong**2
        bias += rng.normal(size=2) @ self.batches + 0.8 * self.noise * rng.standard_t(5, len(bias))
        bias += rng.normal(0, self.gene_noise / 3, len(self.exons))[self.gene]
        return rng.poisson(1.8 * depth * np.exp(bias) * amount / np.mean(amount)) / 1.8

    def panel(self, normals, depth=100):
        usual = UsualDepths(LENGTHS)
        for male in self.rng.random(normals) < 0.5:
            usual.add("normal", self.targets.assign(tumor_depth=self.library(depth, 2 - male * self.on_x)), None)
        return usual.table()

    def _copies(self, case):
        """Of each gene's two haplotypes, in the germline and in the tumor."""
        rng, first = self.rng, self.targets.groupby(self.gene).first()
        number, sizes = pd.Index(LENGTHS).get_indexer(first["chrom"]), first["chrom"].map(LENGTHS)
        part = 3 * number + (rng.random((len(LENGTHS), 2))[number] < (first["start"] / sizes).to_numpy()[:, None]).sum(
            1
        )
        states, weights = zip(*case.states, strict=True)
        copies = rng.choice(states, 3 * len(LENGTHS), p=weights)[part]
        germline = np.ones_like(copies)
        single = (first["chrom"] == "chrX").to_numpy() & bool(case.male)
        germline[single, 1] = copies[single, 1] = 0
        chosen = rng.choice(np.flatnonzero(self.exons >= 5), 2 * case.events, replace=False)
        copies[chosen[: case.events], 0] = 8 - copies[chosen[: case.events], 1]
        copies[chosen[case.events :]] = 0
        decoys = rng.choice(np.setdiff1d(np.flatnonzero(~single), chosen), 2 * case.decoys, replace=False)
        copies[decoys] = [(1, 0), (3, 1)] * case.decoys or np.empty((0, 2))
        return germline, copies

    def _sites(self, targets, germline, amount):
        rng, row = self.rng, np.flatnonzero(self.rng.random(len(targets)) < SNPS_PER_TARGET)
        frequency = rng.beta(0.8, 1.3, len(row)).clip(0.01, 0.99)
        genotype, sites = rng.random((len(row), 2)) < frequency[:, None], {}
        for sample, copies in (("tumor", amount[row]), ("normal", germline[row])):
            depth = rng.poisson(targets[f"{sample}_depth"].iloc[row])
            alt = rng.binomial(depth, ((genotype * copies).sum(1) / copies.sum(1).clip(1e-9) * 0.98).clip(0.001))
            sites |= {f"{sample}_ref": depth - alt, f"{sample}_alt": alt, f"{sample}_other": 0}
        place = {"chrom": targets["chrom"].array[row], "pos": targets["start"].to_numpy()[row] + TARGET // 2}
        return pd.DataFrame(place | sites).assign(population_af=frequency)

    def tumor(self, case):
        """The table of `target_depths`, what `classify` would know, and each gene's true copies."""
        germline, copies = self._copies(case)
        amount = (case.purity * copies + (1 - case.purity) * germline)[self.gene]
        targets = self.targets.assign(
            tumor_depth=self.library(case.depth, amount.sum(axis=1)),
            normal_depth=self.library(case.normal_depth, germline.sum(axis=1)[self.gene]),
        )
        sites = self._sites(targets, germline[self.gene], amount)
        sites = sites if case.fit_purity else sites.sample(min(len(sites), 600), random_state=self.rng).sort_index()
        profile = estimate_profile(sites, targets.assign(bases=TARGET), lengths=LENGTHS)
        cells = np.where(self.rng.random(case.somatic) < 0.25, 0.5, 1) * case.purity
        vafs = self.rng.binomial(100, (cells / self.rng.choice(amount.sum(axis=1), case.somatic)).clip(max=1)) / 100
        return targets, TumorFacts(LENGTHS, profile, vafs[vafs >= 0.1]), copies.sum(axis=1)

    def judge(self, targets, tumor, paired, panels=()):
        members = pd.DataFrame({"gene": self.gene, "target": np.arange(len(targets)), "coding": True})
        place = places(pd.Index(LENGTHS), targets["chrom"], targets["start"])
        ratios = depth_ratios(targets, paired, panels, tumor.karyotype.autosomal(place))
        found = gene_copy_numbers(place, ratios, members, tumor, is_biased(ratios, "exome"))
        return found.reindex(range(len(self.exons))).fillna({"copy_number_status": "unknown"})
