"""Cohort cut-offs: `python -m benchmarks.refilter [PART]...`.

The parts are accuracy, noisy, training and scale (or scale=CALLS_PER_EXOME).
The mutations and their read counts are TCGA's (MC3). Artifacts and all annotations are simulated.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.refilter_cohort import Simulator, anchored
from somacall.formats.maf import read_mutations
from somacall.refilter.apply import apply
from somacall.refilter.cohort import Inputs
from somacall.refilter.cutoffs import read_thresholds
from somacall.refilter.training import SwarmSettings, train

CANCERS = ("GBM", "KIRC", "OV", "PRAD")
THREADS = 2


def tcga(folder):
    """All four cancers' mutations as one MAF, and as a table of those in tumors with 10 to 300."""
    data = Path(os.environ["SOMACALL_TEST_DATA"]) / "cancer"
    maf = pd.concat(pd.read_csv(data / f"tcga_mc3_{c}.tsv.gz", sep="\t", dtype=str).assign(cancer=c) for c in CANCERS)
    maf.to_csv(path := folder / "tcga.maf", sep="\t", index=False)
    reads = {f"{side}_reads": maf[f"t_{side}_count"].astype(int).to_numpy() for side in ("ref", "alt")}
    table = anchored(read_mutations(path).table.assign(cancer=maf["cancer"].to_numpy(), **reads))
    return path, table[table.groupby("sample")["pos"].transform("size").between(10, 300)]


def cohort(folder, table, tumors, artifacts=280, seed=1, noise=True):
    names = np.random.default_rng(seed).permutation(table["sample"].unique().tolist())[:tumors]
    chosen = table.set_index("sample").loc[names].reset_index()
    return Simulator(table, artifacts, seed, noise).write(Path(tempfile.mkdtemp(dir=folder)), chosen)


def accuracy(folder, maf, table, sizes=(10,), noise=False):
    """Train on 10 tumors, as the paper does, and test on 200 others. One MAF is truth and known."""
    rows = []
    for cancer in CANCERS:
        vcfs = cohort(folder, table[table["cancer"] == cancer], 244, seed=CANCERS.index(cancer), noise=noise)
        for size in sizes:
            train(Inputs(vcfs[:size], maf, maf), folder / "trained", SwarmSettings(repeats=0), THREADS)
            cutoffs = read_thresholds(folder / "trained/thresholds.json")
            print(cancer, size, cutoffs.values, flush=True)
            metrics = apply(Inputs(vcfs[44:], maf, maf), folder / "applied", cutoffs, THREADS)["metrics"]
            rows += [{"cancer": cancer, "trained_on": size, **row} for row in metrics]
    results = pd.DataFrame(rows).query("kind == 'all'").drop(columns="kind")
    print(results.query("allele_fraction == 'all'").to_string(index=False))
    pooled = (
        results.query(f"trained_on == {sizes[-1]}")
        .groupby(["allele_fraction", "method"])[["tp", "fp", "fn", "tn"]]
        .sum()
    )
    print(pooled.eval("tpr = tp / (tp + fn)").eval("cfpr = fp / (fp + tn)").round(3).to_string())


def noisy(folder, maf, table):
    """The same with one-off calls of marginal quality too, which overlap the mutations of low fraction."""
    accuracy(folder, maf, table, (10, 44), noise=True)


def timed(*arguments, vcfs):
    """Run the command, and print its times and the peak of its processes' summed proportional memory."""
    command = [sys.executable, "-m", "somacall", "refilter", *map(str, arguments), "--threads", str(THREADS)]
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen([*command, *(f"--vcf={vcf}" for vcf in vcfs)])
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        try:
            pids = [process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]
            rollups = [Path(f"/proc/{pid}/smaps_rollup").read_text().split() for pid in pids]
            peak = max(peak, sum(int(words[words.index("Pss:") + 1]) for words in rollups))
        except (OSError, ValueError):  # a worker has just ended
            pass
        time.sleep(0.2)
    assert ended[1] == 0
    cpu = ended[2].ru_utime + ended[2].ru_stime
    print(f"{time.perf_counter() - start:.1f} s of wall time, {cpu:.1f} CPU s, {peak / 1e6:.2f} GB", flush=True)


def training(folder, maf, table):
    """The paper's size with every default, and with its sixth statistic."""
    vcfs = cohort(folder, table[table["cancer"] == "KIRC"], 10)
    timed("train", "--truth", maf, "--known", maf, "--fail-near-known", "--outdir", folder, vcfs=vcfs)
    report = json.loads((folder / "refilter_training.json").read_text())
    print(sum(report[kind][f"{label}_calls"] for kind in ("snv", "indel") for label in ("true", "false")), "calls")
    print(pd.json_normalize(report["snv"]["repeats"]).to_string())


def scale(folder, maf, table, calls=5000):
    vcfs = cohort(folder, table, 500, artifacts=int(1.1 * int(calls)))
    timed("apply", "--known", maf, "--outdir", folder / "scaled", vcfs=vcfs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, noisy, training, scale)}
    with tempfile.TemporaryDirectory() as scratch:
        lists = tcga(Path(scratch))
        for part in sys.argv[1:] or parts:
            name, *size = part.split("=")
            parts[name](Path(scratch), *lists, *size)
