"""Detection power on simulated tumors: python -m benchmarks.power check | fit | speed

check  compares the predicted chance with what `somacall call` finds of clonal mutations on one copy.
fit    prints the constants of classify/detection.py for the current models, from other tumors than check's.
speed  times the stage on the tables of a genome and of an exome.
"""

import sys
import tempfile
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.harness import call, row, run
from somacall.classify.detection import ACCEPTANCE, Acceptance, enough_reads
from somacall.classify.power import Sample, detection_power
from somacall.comparison.labels import compare
from somacall.evidence.loci import CandidateRule
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.vcf import numbers, read_vcf
from somacall.store.evidence import Evidence

# Depth, purity, the normal's depth and mutations a Mb. Low ones are the test: that is where the chance is far from 1.
TUMORS = {
    "fit": [(15, 0.5, 0, 500), (30, 0.2, 0, 500), (60, 0.15, 0, 500), (25, 0.35, 20, 500)],
    "check": [(12, 0.45, 0, 40), (35, 0.25, 0, 100), (40, 0.7, 0, 400), (25, 0.3, 20, 400)],
}
MUTATIONS = 450  # in each tumor
FACTORS = (1, 0.2, 0.04)  # at which `fit` asks whether a call would still have passed
RULE = CandidateRule(4, 3, 0.05)
BANDS = [0, 0.3, 0.5, 0.7, 0.85, 1]


def mutations(folder, platform, depth, purity, normal_depth, rate, seed):
    """A tumor's clonal mutations, with whether each was called and the chance given to the 100 bases around."""
    options = {
        "length": MUTATIONS * 1_000_000 // rate,
        "mutations_per_mb": rate,
        "compression": 0,
        "indel_share": 0.25,
        "subclonal_share": 0.1,
    }
    run("simulate", platform=platform, depth=depth, purity=purity, normal_depth=normal_depth, seed=seed,
        threads=1, outdir=folder, **options)  # fmt: skip
    fasta, normal = folder / "reference.fa", folder / "normal.bam" if normal_depth else None
    # So small a genome seldom shows its purity, so a pathologist's is given.
    summary = call(folder, platform, tumor=folder / "tumor.bam", normal=normal, fasta=fasta, purity=purity,
                   germline_resource=folder / "resource.vcf.gz")  # fmt: skip
    truth = read_vcf(folder / "truth.vcf.gz", ["CCF", "MULTIPLICITY", "AF"]).records
    labels = compare(folder / "truth.vcf.gz", folder / "calls.vcf.gz", Reference(fasta)).truth
    truth["called"] = (labels["label"] == "TP").groupby(level=0).all()
    truth["qual"], factors = labels["score"].groupby(level=0).min(), summary["calibration"]["rate_factors"]
    truth["kind"], truth["fraction"] = labels["type"].groupby(level=0).first(), numbers(truth["info_AF"])
    truth = truth[(numbers(truth["info_CCF"]) == 1) & (numbers(truth["info_MULTIPLICITY"]) == 1)]
    evidence = Evidence([folder / "calls.evidence"])
    segments = pd.read_csv(folder / "calls.segments.tsv", sep="\t", dtype={"chrom": str})
    kept = summary["power"]["kept_as_somatic"]
    sample = Sample(
        platform, RULE, evidence.scan["contigs"], summary["purity"], segments, summary["sex"], kept, 3, factors
    )
    around = Intervals.of(truth["chrom"], truth["pos"], truth["pos"] + 1).padded(50)
    power = detection_power(
        sample, evidence.read("bins"), evidence.intervals("callable"), around, truth[:0].assign(depth=0)
    )
    rows = pd.merge_asof(
        truth.sort_values("pos"), power.targets.sort_values("start"), left_on="pos", right_on="start", by="chrom"
    )
    chance = rows["snv_power"].where(rows["kind"] == "snv", rows["indel_power"])
    rows["odds"] = (10 ** (rows["qual"] / 10) - 1) / rows["kind"].map(factors)
    return rows[["kind", "called", "fraction", "depth", "odds"]].assign(
        chance=chance, kept=kept, platform=platform, seed=seed
    )


def tumors(purpose, platforms):
    tables = []
    for platform in platforms or ACCEPTANCE:
        for seed, settings in enumerate(TUMORS[purpose], 100 if purpose == "fit" else 200):
            with tempfile.TemporaryDirectory() as scratch:
                tables.append(mutations(Path(scratch), platform, *settings, seed).assign(tumor=str(settings)))
    return pd.concat(tables, ignore_index=True)


def check(*platforms):
    table = tumors("check", platforms)
    table["band"] = pd.cut(table["chance"], BANDS, include_lowest=True)
    for keys in (["platform", "kind"], ["platform", "tumor"], ["band"]):
        for names, some in table.groupby(keys):
            found = some["called"].mean()
            margin = 1.96 * (found * (1 - found) / len(some)) ** 0.5
            row(*names, len(some), f"{some['chance'].mean():.3f}", f"{found:.3f} ± {margin:.3f}")


def fitted(rows, start):
    """By maximum likelihood. The data cannot tell efficiency from the bar, so it stays; the rest lean on `start`."""
    first = np.array([*astuple(start)[:4], start.caution])

    def spelled(values):
        return Acceptance(*values[:4], start.efficiency, values[4])

    def loss(values):
        total = 2 * np.sum(np.log(values / first) ** 2)
        for factor in FACTORS:
            acceptance = spelled(values).against(1 / factor)
            chance = enough_reads(rows["depth"], rows["fraction"], RULE, acceptance) * acceptance.ceiling * rows["kept"]
            called = rows["called"] & (rows["odds"] * factor >= 1)
            total -= np.log(np.where(called, chance, 1 - chance).clip(0.005)).sum() / len(FACTORS)
        return total

    bounds = [(1, 20), (0.05, 1), (0.05, 1), (0.5, 0.999), (0.01, 0.4)]
    return spelled(
        minimize(loss, first, method="Nelder-Mead", bounds=bounds, options={"xatol": 0.01, "fatol": 0.1})
        .x.round(3)
        .tolist()
    )


def fit(*platforms):
    for (platform, kind), rows in tumors("fit", platforms).groupby(["platform", "kind"]):
        print(platform, kind, len(rows), fitted(rows, ACCEPTANCE[platform][kind]))


def speed():
    rng, lengths = np.random.default_rng(1), {str(number): 150_000_000 for number in range(20)}
    for name, step, size in (("genome", 1000, 1000), ("exome", 15_000, 200)):
        start = np.arange(0, 150_000_000, step)
        bins = pd.concat(pd.DataFrame({"chrom": contig, "start": start, "bases": size}) for contig in lengths)
        bins["tumor_depth"] = rng.gamma(8, 8, len(bins))
        targets = Intervals.of(bins["chrom"], bins["start"], bins["start"] + size)
        hotspots = pd.DataFrame({"chrom": "1", "pos": range(1000), "ref": "A", "alt": "C", "depth": range(1000)})
        started = time.process_time()
        power = detection_power(Sample("illumina", RULE, lengths, 0.3), bins, targets, targets, hotspots)
        row(name, f"{len(bins)} bins", f"{len(power.targets)} targets", f"{time.process_time() - started:.1f} CPU s")


if __name__ == "__main__":
    {"check": check, "fit": fit, "speed": speed}[sys.argv[1]](*sys.argv[2:])
