"""Accuracy of whole calls on simulated samples. Name sections to run only those."""

import json
from collections import Counter
from pathlib import Path

import pandas as pd

from benchmarks.harness import GRCH37, PLATFORMS, f1, row, run, score, sections, simulate_and_call, tally
from somacall.formats.vcf import ALLELE, read_vcf
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import Evidence


def no_tumor(folder: Path) -> None:
    row("Platform", "False PASS calls in 10 Mb at 50x")
    for platform in PLATFORMS:
        summary = simulate_and_call(folder, platform, 10_000_000, mutations_per_mb=0, unlisted_per_mb=0, purity=0)
        row(platform, summary["calls"]["pass"])


def pairs(folder: Path) -> None:
    row("50x/30x, purity 0.6", "SNVs", "Indels", "True candidates", "Lost to the pre-filter", "To the screen")
    for platform in PLATFORMS:
        simulate_and_call(folder, platform, 4_000_000, normal_depth=30, mutations_per_mb=200, indel_share=0.25)
        comparison = score(folder, GRCH37)
        truth = comparison.truth.query("label in ('TP', 'FN')")[ALLELE]
        evidence = Evidence([folder / "calls.evidence"])
        candidates = evidence.read("candidates")
        by_part = evidence.read("parts").merge(candidates).drop(columns=ALLELE[1:])
        by_part = by_part.rename(columns=lambda name: name.removeprefix("part_"))  # the truth is base by base
        found = truth.merge(pd.concat([by_part, candidates]).drop_duplicates(ALLELE), "left")
        in_normal = plainly_in_normal(found).sum()
        counts = tally(comparison)
        row(
            platform,
            f1(counts, "snv"),
            f1(counts, "indel"),
            len(truth),
            in_normal,
            found["pileup"].isna().sum() - in_normal,
        )
    simulate_and_call(folder, "illumina", 12_000_000, assay="exome", depth=100, normal_depth=60, mutations_per_mb=600,
                      indel_share=0.5, repeat_share=0.9, max_length=10)  # fmt: skip
    counts = tally(score(folder, GRCH37))
    row("illumina exome rich in repeat indels, 100x/60x", f1(counts, "snv"), f1(counts, "indel"))


def panels(folder: Path) -> None:
    row("Assay", "Depth", "Target kb", "Found at 1%", "Of those with 3 fragments", "False PASS calls", "A Mb")
    for assay in ("panel", "amplicon"):
        for depth, targets in ((500, 1500), (2000, 500), (20_000, 60)):
            sample = {
                "assay": assay,
                "depth": depth,
                "targets": targets,
                "fractions": (0.01, 0.01),
                "unlisted_per_mb": 0,
            }
            summary = simulate_and_call(
                folder, "illumina", 8_000_000, **sample, mutations_per_mb=min(400_000 / targets, 1500)
            )
            labels = score(folder, GRCH37, min_fraction=0, assay=assay)
            true, false = Counter(labels.truth["label"]), (labels.query["label"] == "FP").sum()
            bases = summary["target_bases"]
            found = f"{true['TP']} of {true.total()}", f"{true['TP'] / (true['TP'] + true['FN']):.2f}"
            row(assay, depth, bases // 1000, *found, false, f"{false / bases * 1e6:.1f}")


def tumor_only(folder: Path) -> None:
    """As many unlisted germline as somatic variants; the paper's rule is applied to the same real alleles."""
    row("Platform", "Depth", "Purity", "Found purity", "Ploidy, true and found", "F1", "The paper's rule")
    cells = [(50, purity) for purity in (0.2, 0.4, 0.6, 0.8, 1.0)] + [(25, 0.6), (75, 0.6)]
    cases = [(platform, *cell, False) for platform in ("illumina", "ont") for cell in cells]
    cases += [
        ("hifi", 50, 0.6, False),
        ("illumina", 50, 0.3, False),
        ("illumina", 50, 0.5, True),
        ("ont", 50, 0.5, True),
    ]
    for seed, (platform, depth, purity, doubled) in enumerate(cases):
        tumor = {"depth": depth, "purity": purity, "doubled": doubled, "mutations_per_mb": 50, "unlisted_per_mb": 50}
        summary = simulate_and_call(folder, platform, 8_000_000, **tumor, seed=seed)
        records = read_vcf(folder / "calls.vcf.gz", info=["Verdict_Germline"]).records
        paper = records[records["filter"].isin(["PASS", "Germline"]) & records["info_Verdict_Germline"].isna()]
        scores = (f1(tally(score(folder, GRCH37, calls)))[:5] for calls in (None, paper[ALLELE]))
        ploidy = round(json.loads((folder / "truth.json").read_text())["ploidy"], 2)
        row(
            platform,
            depth,
            f"{purity}{', doubled' * doubled}",
            summary["purity"],
            f"{ploidy}, {summary['ploidy']}",
            *scores,
        )


def self_calibration(folder: Path) -> None:
    """The sample's own errors and mutation rate, against the platform's and the model's."""
    row("8 Mb at 50x", "F1 without", "F1 with", "Found", "False calls without", "With")
    cases = {
        "illumina, clean": {},
        "illumina, oxidative G>T": {"oxidation": 0.03},
        "illumina, formalin": {"formalin": 0.03},
        "illumina, qualities overstated by 20": {"inflated_qualities": 20},
        "illumina, hypermutated by C>T": {"spectrum": "uv", "mutations_per_mb": 300},
        "illumina, rich in subclones": {"subclonal_share": 0.8},
        "ont, clean": {},
        "ont, motif error on one strand": {"motif_error": 0.2},
        "hifi, clean": {},
        "hifi, motif error on one strand": {"motif_error": 0.2},
    }
    for name, sample in cases.items():
        platform = name.split(",")[0]
        summary = simulate_and_call(
            folder, platform, 8_000_000, **{"mutations_per_mb": 30, "unlisted_per_mb": 0} | sample
        )
        calibrated = tally(score(folder, GRCH37))
        run("classify", evidence=folder / "calls.evidence", fasta=GRCH37, no_self_calibration=True, outdir=folder)
        plain = tally(score(folder, GRCH37))
        false = (counts["snv", "FP"] + counts["indel", "FP"] for counts in (plain, calibrated))
        row(name, f1(plain)[:5], f1(calibrated)[:5], ", ".join(summary["errors"]["found"]) or "nothing", *false)


if __name__ == "__main__":
    sections(no_tumor, pairs, panels, tumor_only, self_calibration)
