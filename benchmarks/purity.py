"""Purity, ploidy and the germline-or-somatic decision: `python -m benchmarks.purity [PART]...`.

The parts are real, fit, origin, paired and speed. All but the first run on drawn tables, not on reads.
"""

import os
import resource
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tumor_tables import DIPLOID, DOUBLED, Tables, Tumor
from somacall.verdict.counts import read_counts_table
from somacall.verdict.posterior import judge_origin
from somacall.verdict.profile import estimate_profile

SEEDS = range(100, 105)


def profile_of(tables, **given):
    return estimate_profile(tables.sites, tables.bins, tables.real, lengths=tables.lengths, **given)


def judged(tables, profile=None):
    """The unlisted real alleles with their verdicts."""
    tumor = tables.tumor
    origin = judge_origin(
        tables.real,
        profile or profile_of(tables),
        platform=tumor.platform,
        callable_bases=tables.size,
        paired=tumor.normal_depth > 0,
    )
    return tables.real.join(origin.table)[tables.real["population_af"].isna()]


def f1(calls, passed=None):
    passed = calls["state"].isin(["somatic", "undecided"]) if passed is None else passed
    return 2 * (passed & calls["somatic"]).sum() / (passed.sum() + calls["somatic"].sum())


def colo829_counts(data, seed=1):
    """Counts drawn around the allele fractions and copy numbers that PURPLE reports for COLO829."""
    rng = np.random.default_rng(seed)
    segments = pd.read_csv(data / "purity/colo829.purple_segments.tsv", sep="\t", dtype={"chromosome": str})
    rows = segments.loc[segments.index.repeat(segments["bafCount"] // 10)]
    depth = rng.poisson(20 * rows["copyNumber"].clip(lower=0) + 0.4)
    share = rows["baf"].clip(0.5, 0.995)
    alt = rng.binomial(depth, np.where(rng.random(len(rows)) < 0.5, share, 1 - share))
    normal_alt = rng.binomial(40, 0.5, len(rows))
    counts = {"tumor_ref": depth - alt, "tumor_alt": alt, "normal_ref": 40 - normal_alt, "normal_alt": normal_alt}
    pos = rng.integers(rows["start"], rows["end"] + 1)
    return pd.DataFrame({"chrom": rows["chromosome"].to_numpy(), "pos": pos, **counts})


def real():
    data = Path(os.environ["SOMACALL_TEST_DATA"])
    samples = {
        "stomach exome": read_counts_table(data / "purity/stomach.counts.tsv.gz"),
        "COLO829": colo829_counts(data),
    }
    for name, counts in samples.items():
        for label, table in (("with", counts), ("without", counts.drop(columns=["normal_ref", "normal_alt"]))):
            profile = estimate_profile(table)
            print(f"{name} {label} its normal: purity {profile.purity}, ploidy {profile.ploidy}")


def fit():
    rows = []
    cases = product(("illumina", "ont"), (False, True), (0.3, 0.45, 0.6, 0.8, 1.0), SEEDS)
    for platform, doubled, purity, seed in cases:
        states = tuple((DOUBLED if doubled else DIPLOID).items())
        tables = Tables(Tumor(purity, platform=platform, states=states, megabases=24), seed + int(1000 * purity))
        profile = profile_of(tables)
        found = profile.purity is not None
        close = found and abs(profile.purity - purity) < 0.0501 and abs(profile.ploidy - tables.ploidy) <= 0.25
        rows.append({"platform": platform, "doubled": doubled, "purity": purity, "close": close, "null": not found})
    print(f"Of {len(SEEDS)} tumors of 24 Mb at 50x, those within 0.05 of the purity and 0.25 of the ploidy")
    print(pd.DataFrame(rows).pivot_table(["close", "null"], ["platform", "doubled"], "purity", "sum"))


def origin():
    rows = []
    for platform, depth, purity in product(("illumina", "ont"), (25, 50, 75), (0.2, 0.4, 0.6, 0.8, 0.95, 1.0)):
        tumor = Tumor(purity, depth, platform=platform)
        calls = pd.concat([judged(Tables(tumor, seed)) for seed in SEEDS[:3]], ignore_index=True)
        scores = {"posterior": f1(calls), "paper": f1(calls, calls["verdict"] != "Verdict_Germline")}
        rows += [{"platform": platform, "depth": depth, "purity": purity, "rule": rule, "F1": score}
                 for rule, score in scores.items()]  # fmt: skip
    print(pd.DataFrame(rows).pivot_table("F1", ["platform", "depth", "rule"], "purity").round(3))


def paired():
    for platform, in_normal in product(("illumina", "ont"), (0, 0.1, 0.2, 0.3)):
        tumor = Tumor(0.8, 25, 25, platform, subclonal=0, tumor_in_normal=in_normal)
        calls = pd.concat([judged(Tables(tumor, seed)) for seed in SEEDS[:2]], ignore_index=True)
        print(f"{platform}, clonal SNVs at 25x/25x, {in_normal:.0%} tumor in the normal: F1 {f1(calls):.3f}")


def speed():
    contigs = tuple(f"chr{number}" for number in range(1, 23))
    genome = Tumor(megabases=3000, contigs=contigs, segment_megabases=(10, 120), sites_per_megabase=1000)
    for tumor in (Tumor(megabases=10), Tumor(megabases=30), replace(genome, somatic=30_000, unlisted_germline=45_000)):
        tables = Tables(tumor)
        start = time.process_time()
        profile = profile_of(tables)
        fitted = time.process_time()
        judged(tables, profile)
        print(
            f"{len(tables.sites):,} sites fitted in {fitted - start:.2f} CPU s (purity {profile.purity}); "
            f"{len(tables.real):,} alleles judged in {time.process_time() - fitted:.2f}"
        )
    print(f"peak memory, drawing included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, fit, origin, paired, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
