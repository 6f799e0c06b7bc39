"""Copy number by gene: amplifications to eight copies and homozygous deletions, at a purity of 0.4.

python -m benchmarks.copy_number [tables] [reads] [real]
"""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.gene_tables import Assay, Case
from benchmarks.harness import DATA, call, once, row, run, sections
from benchmarks.tumor_tables import DOUBLED, FLAT
from somacall.annotation.copy_number import gene_copy_numbers
from somacall.annotation.copy_scale import TumorFacts
from somacall.annotation.depth_ratios import depth_ratios
from somacall.verdict.profile import estimate_profile
from somacall.verdict.sites import places

FIRST_SEED, SAMPLES = int(os.environ.get("FIRST_SEED", 1000)), int(os.environ.get("SAMPLES", 30))
HEADER = ("Sample", "Normalised by", "Samples", "With a purity", "Amplified", "Deleted", "Missed, with a note")
HEADER += ("False genes", "Unknown", "Noise")
_SMALL = {"genes": 60, "length": 3_000_000}
ASSAYS = {  # name, sizes and samples
    "panel": ("1 Mb panel, 300x", {"genes": 500, "length": 20_000_000, "depth": 300, "normal_depth": 200}, 5),
    "amplicon": ("Amplicons, 60 genes, 600x", _SMALL | {"depth": 600, "normal_depth": 400}, 3),
    "wgs": ("Genome of 3 Mb, 40x", _SMALL | {"depth": 40, "normal_depth": 30}, 2),
}


def _tally(found: pd.DataFrame, copies: np.ndarray, exons: np.ndarray, purity: float | None) -> Counter:
    """A gene is false if it is called amplified without having been, or deleted while it has a copy."""
    status, counts = found["copy_number_status"].to_numpy(), Counter(samples=1, purity=bool(purity), genes=len(copies))
    for name, true in (("amplified", copies == 8), ("deleted", copies == 0)):
        due = true & (exons >= 5)
        counts.update({name: (status[due] == name).sum(), f"{name} due": due.sum()})
        counts.update(
            flagged=(found["note"][due & (status != name)].fillna("") != "").sum(), false=(status[~true] == name).sum()
        )
    counts.update(unknown=(status == "unknown").sum())
    return counts


def _row(name: str, by: str, counts: Counter) -> None:
    found = (f"{counts[kind]}/{counts[f'{kind} due']}" for kind in ("amplified", "deleted"))
    row(
        name,
        by,
        counts["samples"],
        counts["purity"],
        *found,
        counts["flagged"],
        counts["false"],
        f"{counts['unknown'] / counts['genes']:.1%}",
        f"{counts['noise'] / counts['samples']:.2f}",
    )


def tables(_: Path) -> None:
    """Even libraries differ by target alone. Uneven ones also differ by gene, as if from different batches."""
    kinds = {
        "1 Mb panel, 500x": (500, 0, Case(depth=500, somatic=8), SAMPLES),
        "The same, uneven": (500, 1, Case(depth=500, somatic=8), SAMPLES),
        "The same, no broad change": (500, 0, Case(depth=500, somatic=8, states=tuple(FLAT.items())), SAMPLES // 2),
        "The same, doubled genome": (500, 0, Case(depth=500, somatic=8, states=tuple(DOUBLED.items())), SAMPLES // 2),
        "100 genes, 500x": (100, 0, Case(depth=500, somatic=4, events=2), SAMPLES),
        "Exome of 19,000 genes, 150x": (19_000, 0, Case(somatic=100, events=10), SAMPLES // 3),
        "That exome, uneven": (19_000, 1, Case(somatic=100, events=10), SAMPLES // 3),
    }
    row(*HEADER)
    for name, (genes, by_gene, case, samples) in kinds.items():
        counts = {by: Counter() for by in ("normal", "panel of 12", "both")}
        for seed in range(FIRST_SEED, FIRST_SEED + samples):
            assay = Assay(genes, np.random.default_rng(seed).uniform(0.03, 0.08), by_gene, seed)
            panels = [assay.panel(12, case.depth)]
            pair, alone = (assay.tumor(replace(case, normal_depth=n * case.depth, male=seed % 2)) for n in (2 / 3, 0))
            for by, (targets, tumor, copies) in zip(counts, (pair, alone, pair), strict=True):
                given = by != "panel of 12", [] if by == "normal" else panels
                counts[by].update(
                    _tally(assay.judge(targets, tumor, *given), copies, assay.exons, tumor.profile.purity)
                )
                counts[by].update(noise=depth_ratios(targets, *given, ~assay.on_x).noise)
        for by, own in counts.items():
            _row(name, by, own)


def simulated(scratch: Path, assay: str, seed: int) -> Path:
    """One of an assay's pairs, which share its genes and its capture bias."""
    sizes = ASSAYS[assay][1]
    events = max(sizes["genes"] // 50, 3)
    options = {"assay": assay, "assay_seed": FIRST_SEED, "contigs": 8, "errors": "novaseq", "capture_noise": 0.05}
    options |= {"purity": 0.4, "amplifications": events, "deletions": events, "sex": ("XX", "XY")[seed % 2], **sizes}
    return once(scratch / f"{assay}{seed}", lambda to: run("simulate", **options, seed=seed, outdir=to))


def inputs(folder: Path, paired: bool) -> dict[str, Path]:
    files = {"tumor": "tumor.bam", "fasta": "reference.fa", "germline_resource": "resource.vcf.gz"}
    files |= {"annotation": "genes.gtf", "intervals": "regions.bed"} | ({"normal": "normal.bam"} if paired else {})
    return {role: folder / name for role, name in files.items()}


def _called(folder: Path, assay: str, by: str) -> Counter:
    panel = folder / "pon.vcf.gz" if by == "panel" else None
    summary = call(folder / by, "illumina", **inputs(folder, by == "normal"), assay=assay, pon=panel)
    truth = pd.read_csv(folder / "genes.tsv", sep="\t", index_col="gene")
    truth = truth[truth["chrom"] != "chrY"]  # no gene there is called deleted, and a woman has none
    found = pd.read_csv(folder / by / "calls.genes.tsv", sep="\t", index_col="gene").loc[truth.index]
    counts = _tally(found, truth["copy_number"].to_numpy(), truth["exons"].to_numpy(), summary["purity"])
    return counts + Counter(noise=summary["copy_number"]["noise"])


def reads(scratch: Path) -> None:
    """Through `simulate`, `pon` and `call`. The matched normals of an assay's other samples are each one's panel."""
    row(*HEADER)
    for assay, (name, _, samples) in ASSAYS.items():
        folders = [simulated(scratch, assay, seed) for seed in range(FIRST_SEED, FIRST_SEED + samples)]
        fasta = folders[0] / "reference.fa"
        for folder in folders:
            if not (folder / "scan/scan.json").exists():
                where = {"fasta": fasta, "intervals": folder / "regions.bed", "assay": assay}
                run("scan", tumor=folder / "normal.bam", **where, threads=1, outdir=folder / "scan")
        counts = {by: Counter() for by in ("normal", "panel", *["neither"] * (assay == "wgs"))}
        for folder in folders:
            run("pon", evidence=[other / "scan" for other in folders if other != folder], fasta=fasta, outdir=folder)
            for by, own in counts.items():
                own.update(_called(folder, assay, by))
        for by, own in counts.items():
            _row(name, by, own)


def real(_: Path) -> None:
    """A TCGA exome's depths at SNPs, pooled into targets and into genes of ten, against ASCAT's segments of them."""
    sites = pd.read_csv(DATA / "purity/stomach.counts.tsv.gz", sep="\t", dtype={"chrom": str})
    sites = sites.assign(tumor_other=0, normal_other=0, population_af=0.3)
    depths = {f"{name}_depth": sites[f"{name}_ref"] + sites[f"{name}_alt"] for name in ("tumor", "normal")}
    target = (sites["pos"].diff().abs() > 300).cumsum()
    targets = sites.assign(**depths).groupby(target).agg(
        chrom=("chrom", "first"), start=("pos", "min"), end=("pos", "max"), **{name: (name, "mean") for name in depths}
    )  # fmt: skip
    targets = targets.assign(gc=0.5, fragments=1.0).reset_index(drop=True)
    lengths = (sites.groupby("chrom", sort=False)["pos"].max() + 1).to_dict()
    tumor = TumorFacts(lengths, estimate_profile(sites), np.empty(0))
    place = places(pd.Index(lengths), targets["chrom"], targets["start"])
    ratios = depth_ratios(targets, True, [], tumor.karyotype.autosomal(place))
    members = pd.DataFrame({"gene": targets.index // 10, "target": targets.index, "coding": True})
    genes = targets[5::10].set_axis(targets.index[5::10] // 10)[["chrom", "start"]]
    genes = genes.join(gene_copy_numbers(place, ratios, members, tumor, False), how="inner").sort_values("start")
    ascat = pd.read_csv(DATA / "purity/stomach.ascat_segments.tsv", sep="\t", dtype={"chr": str})
    ascat = ascat.assign(
        start=ascat["startpos"].astype(int), chrom=ascat["chr"], ascat=ascat["nMajor"] + ascat["nMinor"]
    )
    ascat = ascat.sort_values("start")
    genes = pd.merge_asof(genes.astype({"start": int}), ascat[["chrom", "start", "ascat"]], on="start", by="chrom")
    print(f"purity {tumor.profile.purity}, {len(targets)} targets, bias {ratios.bias:.2f}")
    print(pd.crosstab(genes["ascat"], genes["copy_number_status"]))
    print(genes[genes["copy_number_status"].isin(["amplified", "deleted"])].sort_values(["chrom", "start"]).to_string())


if __name__ == "__main__":
    sections(tables, reads, real)
