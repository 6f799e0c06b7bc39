"""Microsatellite instability: simulated tumors on real sequence and real germlines, and real libraries.

python -m benchmarks.microsatellites [simulated] [real]
"""

import json
import os
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, GRCH37, row, run, sections
from somacall.annotation.genes import Genes
from somacall.annotation.microsatellites import judge_repeats
from somacall.formats.intervals import Intervals, write_bed
from somacall.formats.reference import Reference
from somacall.simulation.repeats import find_repeats
from somacall.store.evidence import Evidence
from somacall.training.recipe.libraries import read_libraries

FIRST_SEED, SAMPLES = int(os.environ.get("FIRST_SEED", 1000)), int(os.environ.get("SAMPLES", 100))
GERMLINES = sorted((DATA / "germline_truth").glob("*.GRCh37.20.vcf.gz"))
DEPTHS = {"panel": (200, 500), "exome": (80, 160)}
CAPTURED_FLANK, EXOME_BASES = 50, 3_000_000


@cache
def _chromosome_20() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start and length of its runs, and whether each is captured with a coding exon."""
    reference = Reference(GRCH37)
    repeats = find_repeats(reference.array("20", 0, reference.lengths["20"]))
    first, _, length = repeats[(repeats[:, 1] == 1) & (repeats[:, 2] >= 8) & (repeats[:, 2] <= 16)].T
    exons = Genes.load(DATA / "annotation/refGene.hg19.txt.gz", reference).coding()
    captured = Intervals.of(exons["chrom"], exons["start"], exons["end"]).padded(CAPTURED_FLANK)
    return first, length, captured.contains(["20"] * len(first), first)


def _runs(assay: str, rng: np.random.Generator) -> Intervals:
    """Targets on runs alone, as reads elsewhere would only cost time.

    The panel has those of the chromosome's 0.8 Mb of coding exons. The exome has those of 3 Mb, an eighth of its own.
    """
    first, length, chosen = _chromosome_20()
    if assay == "exome":
        start = rng.integers(31e6, 62e6 - EXOME_BASES) if rng.random() < 0.5 else rng.integers(1e5, 22e6)
        chosen = (first >= start) & (first < start + EXOME_BASES)
    return Intervals.of("20", first[chosen] - 1, (first + length)[chosen])


def _tumor(folder: Path, seed: int) -> tuple[dict, pd.DataFrame]:
    """Its settings, and its table of microsatellites."""
    rng, assay = np.random.default_rng(seed), list(DEPTHS)[seed // 2 % 2]
    depth = rng.uniform(*DEPTHS[assay])
    stutter, normal_stutter = 4 ** rng.random(2)
    drawn = {
        "assay": assay, "msi": seed % 2 * rng.uniform(0.3, 0.9), "purity": rng.choice([0.3, 0.3, 0.4, 0.6, 0.8, 1]),
        "depth": depth, "normal_depth": depth / 2, "stutter": stutter, "normal_stutter": normal_stutter,
        "errors": rng.choice(["novaseq", "illumina"]), "doubled": bool(rng.random() < 0.2),
    }  # fmt: skip
    folder.mkdir(exist_ok=True)
    write_bed(folder / "runs.bed", _runs(assay, rng))
    where = {"fasta": GRCH37, "intervals": folder / "runs.bed"}
    run("simulate", **where, **drawn, germline=rng.choice(GERMLINES), seed=seed, compression=0, outdir=folder)
    reads = {"tumor": folder / "tumor.bam", "normal": folder / "normal.bam", "min_fraction": 0.9}
    run("scan", **where, **reads, assay=assay, platform="illumina", threads=1, outdir=folder / "evidence")
    table = Evidence([folder / "evidence"]).read("microsatellites")
    shutil.rmtree(folder)
    return drawn, table


def simulated(scratch: Path) -> None:
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + SAMPLES):
        if not (kept := scratch / f"msi{seed}.parquet").exists():
            drawn, table = _tumor(scratch / "tumor", seed)
            kept.with_suffix(".json").write_text(json.dumps(drawn))
            table.to_parquet(kept)
        drawn, table = json.loads(kept.with_suffix(".json").read_text()), pd.read_parquet(kept)
        results += [drawn | judge_repeats(table, paired, None) | {"paired": paired} for paired in (True, False)]
    table = pd.DataFrame(results).fillna({"state": "null"})
    table["truth"] = np.where(table["msi"] > 0, "unstable", "stable")
    row("Assay", "Normal", "Truth", "Right", "Null", "Wrong", "Scores", "Median sites")
    for (assay, paired, truth), own in table.groupby(["assay", "paired", "truth"]):
        right, null = (own["state"] == truth).sum(), (own["state"] == "null").sum()
        scores = f"{own['score'].min():.2f}-{own['score'].max():.2f}"
        row(
            assay, "yes" if paired else "no", truth, right, null, len(own) - right - null, scores, own["sites"].median()
        )
    print(table[table["state"] != table["truth"]].drop(columns="note").round(2).to_string())


def real(scratch: Path) -> None:
    """Each sample alone and with any normal, whatever its QC and platform. Then each platform pooled."""
    reads = DATA / "reads"
    samples = {
        one.name: (one.platform, {"tumor": one.reads, "normal": one.normal, "fasta": one.fasta, "assay": one.assay})
        for one in read_libraries(DATA)
    }
    for path in sorted(reads.glob("[ih]*/*.*am")) + sorted(reads.glob("ont/HG*.bam")):
        fasta = GRCH37 if path.parent.name == "illumina" else DATA / "reference/GRCh38.partial.fa.gz"
        samples[f"{path.parent.name}/{path.name}"] = path.parent.name, {"tumor": path, "fasta": fasta}
    samples["ont/unnamed"] = "ont", {"tumor": reads / "ont/unnamed.chr4.bam", "fasta": reads / "ont/unnamed.chr4.fa.gz"}
    pair = {"tumor": "tumor.bam", "normal": "normal.bam", "fasta": "reference.fa.gz"}
    samples["colo829"] = "illumina", {role: reads / "colo829" / name for role, name in pair.items()}
    states, tables = Counter(), {}
    row("Sample", "Normal", "State", "Score", "Sites")
    for name, (platform, inputs) in samples.items():
        folder, options = scratch / "real" / name, {"platform": platform, "min_fraction": 0.9, "threads": 1}
        if not (folder / "scan.json").exists():
            run("scan", **inputs, **options, outdir=folder)
        # Of a whole genome only some runs are counted, so the slice's own bases become the targets.
        write_bed(folder / "covered.bed", covered := Evidence([folder]).intervals("callable"))
        if covered.size:
            run("scan", **inputs, **options, intervals=folder / "covered.bed", outdir=folder / "covered")
        table = Evidence([folder / "covered" if covered.size else folder]).read("microsatellites")
        tables.setdefault(platform, []).append(table)
        for paired in {False, bool(inputs.get("normal"))}:
            found = judge_repeats(table, paired, None)
            states[found["state"]] += 1
            if found["score"] is not None:
                row(name, paired, found["state"], found["score"], found["sites"])
    print(len(samples), "samples:", dict(states))
    for platform, own in tables.items():
        found = judge_repeats(pd.concat(own, ignore_index=True), False, None)
        row(f"all {platform}", False, found["state"], found["score"], found["sites"])


if __name__ == "__main__":
    sections(simulated, real)
