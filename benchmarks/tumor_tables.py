"""Evidence tables of a tumor, drawn without reads, for the purity benchmark and the tests of `verdict`.

Counts have reference bias, differences between sites, GC waves and runs of homozygosity. Long reads are
shared by neighbouring sites, miss alleles and are sometimes given the wrong haplotype.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DIPLOID = {(1, 1): 0.5, (2, 1): 0.18, (1, 0): 0.15, (2, 0): 0.09, (3, 1): 0.05, (2, 2): 0.03}
DOUBLED = {(2, 2): 0.4, (2, 1): 0.2, (2, 0): 0.15, (3, 2): 0.1, (4, 2): 0.06, (3, 1): 0.05, (1, 1): 0.04}
FLAT = {(1, 1): 1.0}
ERROR = {"illumina": 0.001, "hifi": 0.001, "ont": 0.012}
MISSED = {"illumina": 0.004, "hifi": 0.005, "ont": 0.02}
INHERITED = (0.09, 0.09, 0.36, 0.07, 0.31, 0.08)  # C>A, C>G, C>T, T>A, T>C, T>G
READ_LENGTH = 15_000
BIAS = 0.96


@dataclass(frozen=True)
class Tumor:
    purity: float = 0.6
    depth: float = 50
    normal_depth: float = 0
    platform: str = "illumina"
    megabases: float = 12
    contigs: tuple[str, ...] = ("chr1", "chr2")
    segment_megabases: tuple[float, float] = (0.3, 3)
    states: tuple = tuple(DIPLOID.items())
    somatic: int = 300
    unlisted_germline: int = 300
    subclonal: float = 0.25
    sites_per_megabase: int = 2000
    tumor_in_normal: float = 0
    contamination: float = 0
    male: bool = False
    spectrum: tuple[float, ...] = INHERITED


class Tables:
    """`sites`, `bins` and `real` (with the truth in its column `somatic`), and the true `ploidy`."""

    def __init__(self, tumor, seed=1):
        self.tumor, self.rng = tumor, np.random.default_rng(seed)
        self.long = tumor.platform != "illumina"
        self.length = int(tumor.megabases * 1000 / len(tumor.contigs)) * 1000
        self.lengths = dict.fromkeys(tumor.contigs, self.length)
        self.size = self.length * len(tumor.contigs)
        self._draw_genome()
        self.bins, self.sites = self._bins(), self._sites()
        self.real = self._real()

    def _draw_genome(self):
        """Copies and reads of each haplotype in each kilobase."""
        tumor, rng, count = self.tumor, self.rng, self.size // 1000
        sizes = (rng.uniform(*tumor.segment_megabases, count // 200 + 2) * 1000).astype(int)
        sizes = sizes[: np.searchsorted(np.cumsum(sizes), count) + 1]
        states, weights = zip(*tumor.states, strict=True)
        drawn = rng.permuted(rng.choice(states, len(sizes), p=weights), axis=1)
        self.copies = np.repeat(drawn, sizes, axis=0)[:count]
        self.germline = np.ones_like(self.copies)
        if tumor.male:
            single = np.repeat([name in ("chrX", "chrY") for name in tumor.contigs], self.length // 1000)
            self.copies[single], self.germline[single] = (1, 0), (1, 0)
        self.ploidy = self.copies[self.germline[:, 1] == 1].sum(axis=1).mean()
        self.amount = tumor.purity * self.copies + (1 - tumor.purity) * self.germline
        waves = np.interp(np.arange(count), np.arange(0, count + 300, 300), rng.normal(0, 0.04, -(-count // 300) + 1))
        self.gc = 0.41 + waves + rng.normal(0, 0.04, count)
        excess = waves if self.long else self.gc - 0.41
        self.coverage = np.exp(1.2 * excess - 12 * excess**2)
        self.expected = tumor.depth * self.amount / self.amount.sum(axis=1).mean() * self.coverage[:, None]
        if self.long:
            span = READ_LENGTH // 1000
            starts = np.cumsum(rng.poisson(np.pad(self.expected, ((span, 0), (0, 0)), "edge") / span), axis=0)
            self.long_reads = starts[span:] - starts[:-span]

    def _where(self, place):
        chrom = pd.Categorical.from_codes(place // self.length, self.tumor.contigs)
        return {"chrom": chrom, "pos": place % self.length}

    def _bins(self):
        rng, count = self.rng, len(self.gc)
        mappable = rng.lognormal(0, 0.05, count)
        depth = self.long_reads.sum(axis=1) if self.long else rng.poisson(4 * self.expected.sum(axis=1)) / 4
        normal = self.tumor.normal_depth * self.germline.mean(axis=1) * self.coverage**0.5
        bins = pd.DataFrame(self._where(np.arange(count) * 1000)).rename(columns={"pos": "start"})
        depths = {"tumor_depth": depth * mappable, "normal_depth": rng.poisson(4 * normal) / 4 * mappable}
        return bins.assign(end=bins["start"] + 1000, bases=1000, **depths, gc=self.gc)

    def _reads(self, place, carried):
        """Each haplotype's reads, and those that show an allele which the share `carried` of them has."""
        rng, platform = self.rng, self.tumor.platform
        reads = self.long_reads[place // 1000] if self.long else rng.poisson(self.expected[place // 1000])
        error = rng.gamma(0.7, ERROR[platform] / 0.7, (len(place), 1))
        missed = rng.gamma(0.7, MISSED[platform] / 0.7, (len(place), 1))
        alt = rng.binomial(reads, np.clip(carried * (1 - missed - error) + error, 0, 1))
        if self.long:
            return reads, alt
        mapped = rng.normal(BIAS, 0.08, (len(place), 1))
        ref, alt = (rng.binomial(reads - alt, np.minimum(1 / mapped, 1)), rng.binomial(alt, np.minimum(mapped, 1)))
        return ref + alt, alt

    def _normal(self, place, fraction):
        error = self.rng.gamma(0.7, ERROR[self.tumor.platform] / 0.7, len(place))
        depth = self.rng.poisson(self.tumor.normal_depth * self.germline[place // 1000].mean(axis=1))
        return depth, self.rng.binomial(depth, fraction * (1 - 2 * error) + error)

    def _phasable(self, place):
        amount = self.amount[place // 1000]
        return self.long & (amount.min(axis=1) >= 0.12 * amount.sum(axis=1))

    def _sites(self):
        tumor, rng = self.tumor, self.rng
        place = np.unique(rng.integers(0, self.size, int(tumor.megabases * tumor.sites_per_megabase)))
        frequency = rng.beta(0.8, 1.3, len(place)).clip(0.01, 0.99)
        genotype = rng.random((len(place), 2)) < frequency[:, None]
        alike = (rng.random(self.size // 60_000 + 1) < 0.1)[place // 60_000] | (self.germline[place // 1000, 1] == 0)
        genotype[alike, 1] = genotype[alike, 0]
        stranger = rng.binomial(2, frequency)[:, None] / 2
        reads, alt = self._reads(place, genotype + tumor.contamination * (stranger - genotype))
        depth, alt = reads.sum(axis=1), alt.sum(axis=1)
        normal_depth, normal_alt = self._normal(place, genotype.mean(axis=1))
        phased = (genotype.sum(axis=1) == 1) & self._phasable(place) & (rng.random(len(place)) < 0.95)
        phase_set = place // 400_000
        swapped = rng.integers(0, 2, phase_set.max() + 1)[phase_set] ^ (rng.random(len(place)) < 0.005)
        return pd.DataFrame(self._where(place)).assign(
            population_af=frequency,
            tumor_ref=depth - alt,
            tumor_alt=alt,
            tumor_other=rng.poisson(depth * ERROR[tumor.platform]),
            normal_ref=normal_depth - normal_alt,
            normal_alt=normal_alt,
            normal_other=rng.poisson(normal_depth * ERROR[tumor.platform]),
            phase_set=np.where(phased, phase_set, -1),
            alt_haplotype=np.where(phased, 1 + (genotype[:, 1] ^ swapped), 0),
        )

    def _real(self):
        tumor, rng = self.tumor, self.rng
        listed = min(int(tumor.megabases * 600), 40 * tumor.unlisted_germline)
        kind = np.repeat([0, 1, 2], [listed, tumor.unlisted_germline, tumor.somatic])
        count, somatic, rows = len(kind), kind == 2, np.arange(len(kind))
        place = rng.integers(0, self.size, count)
        copies, germline = self.copies[place // 1000], self.germline[place // 1000]
        side = rng.integers(0, 2, count)
        side = np.where(np.where(somatic, copies[rows, side], germline[rows, side]) == 0, 1 - side, side)
        subclonal = rng.random(count) < tumor.subclonal
        early = ~subclonal & (rng.random(count) < 0.5)
        mutated = np.where(early, copies[rows, side], 1) * np.where(subclonal, rng.uniform(0.2, 0.6, count), 1)
        carried = np.zeros((count, 2))
        own = np.maximum(self.amount[place // 1000][rows, side], 1e-9)
        carried[rows, side] = np.where(somatic, tumor.purity * mutated / own, 1)
        carried[~somatic & (rng.random(count) < 0.03)] = 1
        reads, alt = self._reads(place, carried)
        in_normal = tumor.tumor_in_normal
        inherited = (carried * germline).sum(axis=1) / germline.sum(axis=1)
        normal_depth, normal_alt = self._normal(
            place,
            np.where(somatic, in_normal * mutated / (in_normal * copies.sum(axis=1) + 2 * (1 - in_normal)), inherited),
        )
        real = pd.DataFrame(self._where(place)).assign(
            substitution=np.where(somatic, *(rng.choice(6, count, p=p) for p in (tumor.spectrum, INHERITED))),
            ref="C",
            alt="T",
            depth=reads.sum(axis=1),
            alt_count=alt.sum(axis=1),
            **self._tagged(place, reads, alt),
            normal_depth=normal_depth,
            normal_alt=normal_alt,
            population_af=np.where(kind == 0, 0.2, np.nan),
            somatic=somatic,
        )
        return real[real["alt_count"] >= 3]

    def _tagged(self, place, reads, alt):
        rng = self.rng
        share = (0.92 * self._phasable(place) * (rng.random(len(place)) < 0.93))[:, None]
        tagged = []
        for counts in (alt, reads - alt):
            counts = rng.binomial(counts, share)
            wrong = rng.binomial(counts, 0.01)
            tagged.append(counts - wrong + wrong[:, ::-1])
        order = np.argsort(-tagged[0], axis=1)
        alt, depth = (np.take_along_axis(each, order, axis=1).T for each in (tagged[0], sum(tagged)))
        return {"hap_alt": alt[0], "hap_depth": depth[0], "other_hap_alt": alt[1], "other_hap_depth": depth[1]}
