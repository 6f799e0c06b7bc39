"""Detection power on simulated tumors: python -m benchmarks.power check | speed

check  compares the predicted chance with what `somacall call` finds of clonal mutations on one copy.
speed  times the stage on the tables of a genome and of an exome.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import PLATFORMS, call, row, run
from somacall.classify.detection import DEPTHS, Acceptance, Detection
from somacall.classify.power import PowerInputs, detection_power
from somacall.classify.quality import Quality
from somacall.comparison.labels import compare
from somacall.evidence.encoding import KINDS
from somacall.evidence.loci import CandidateRule
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.vcf import numbers, read_vcf
from somacall.models.bundle import load_bundle
from somacall.store.evidence import Evidence

# Depth, purity, the normal's depth and mutations a Mb. Low ones are the test: that is where the chance is far from 1.
TUMORS = [(12, 0.45, 0, 40), (35, 0.25, 0, 100), (40, 0.7, 0, 400), (25, 0.3, 20, 400)]
MUTATIONS = 450  # in each tumor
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
    truth["kind"], truth["fraction"] = labels["type"].groupby(level=0).first(), numbers(truth["info_AF"])
    truth = truth[(numbers(truth["info_CCF"]) == 1) & (numbers(truth["info_MULTIPLICITY"]) == 1)]
    evidence = Evidence([folder / "calls.evidence"])
    segments = pd.read_csv(folder / "calls.segments.tsv", sep="\t", dtype={"chrom": str})
    kept = summary["power"]["kept_as_somatic"]
    bundle = load_bundle(None, platform)
    quality = Quality(evidence, bundle, summary["callable_bases"], calibrate=True)
    detection = Detection.of(quality, platform, RULE, bundle.min_qual)
    sample = PowerInputs(detection, evidence.scan["contigs"], summary["purity"], segments, summary["sex"], kept)
    around = Intervals.of(truth["chrom"], truth["pos"], truth["pos"] + 1).padded(50)
    power = detection_power(
        sample, evidence.read("bins"), evidence.intervals("callable"), around, truth[:0].assign(depth=0)
    )
    rows = pd.merge_asof(
        truth.sort_values("pos"), power.targets.sort_values("start"), left_on="pos", right_on="start", by="chrom"
    )
    chance = rows["snv_power"].where(rows["kind"] == "snv", rows["indel_power"])
    return rows[["kind", "called"]].assign(chance=chance, platform=platform)


def tumors(platforms):
    tables = []
    for platform in platforms or PLATFORMS:
        for seed, settings in enumerate(TUMORS, 200):
            with tempfile.TemporaryDirectory() as scratch:
                tables.append(mutations(Path(scratch), platform, *settings, seed).assign(tumor=str(settings)))
    return pd.concat(tables, ignore_index=True)


def check(*platforms):
    table = tumors(platforms)
    table["band"] = pd.cut(table["chance"], BANDS, include_lowest=True)
    for keys in (["platform", "kind"], ["platform", "tumor"], ["band"]):
        for names, some in table.groupby(keys):
            found = some["called"].mean()
            margin = 1.96 * (found * (1 - found) / len(some)) ** 0.5
            row(*names, len(some), f"{some['chance'].mean():.3f}", f"{found:.3f} ± {margin:.3f}")


def speed():
    rng, lengths = np.random.default_rng(1), {str(number): 150_000_000 for number in range(20)}
    bars = dict.fromkeys(KINDS, Acceptance(np.outer(rng.uniform(1, 2, 48), DEPTHS**0.3), 0.98, 0.95))
    for name, step, size in (("genome", 1000, 1000), ("exome", 15_000, 200)):
        start = np.arange(0, 150_000_000, step)
        bins = pd.concat(pd.DataFrame({"chrom": contig, "start": start, "bases": size}) for contig in lengths)
        bins["tumor_depth"] = rng.gamma(8, 8, len(bins))
        targets = Intervals.of(bins["chrom"], bins["start"], bins["start"] + size)
        hotspots = pd.DataFrame({"chrom": "1", "pos": range(1000), "ref": "A", "alt": "C", "depth": range(1000)})
        started = time.process_time()
        power = detection_power(
            PowerInputs(Detection(RULE, bars, bars), lengths, 0.3), bins, targets, targets, hotspots
        )
        row(name, f"{len(bins)} bins", f"{len(power.targets)} targets", f"{time.process_time() - started:.1f} CPU s")


if __name__ == "__main__":
    {"check": check, "speed": speed}[sys.argv[1]](*sys.argv[2:])
