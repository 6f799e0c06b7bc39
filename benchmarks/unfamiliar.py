"""Simulated tumors with errors that no model was trained on: python -m benchmarks.unfamiliar [far_errors art formalin]

`art` needs art_illumina and bwa.
"""

import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import GRCH37, PLATFORMS, UNSEEN, call, f1, row, run, score, sections, simulate_and_call, tally
from somacall.formats.reference import Reference
from somacall.formats.vcf import numbers, read_vcf
from somacall.simulation.profile import load_profile

TUMOR = {"depth": 50, "purity": 0.6, "mutations_per_mb": 50, "unlisted_per_mb": 50}
ART_BASES = 3_000_000


def far_errors(folder: Path) -> None:
    """Training draws these rates at up to about twice the fitted ones, and PCR stutter at up to eight times."""
    row("8 Mb at 50x, purity 0.6", "Errors as fitted", "Far outside")
    for platform in PLATFORMS:
        usual, rng = load_profile(platform), np.random.default_rng(1)
        slips = 15 if platform == "illumina" else 3
        replace(
            usual,
            errors=(4 * usual.errors).clip(max=0.3),
            substitutions=usual.substitutions * rng.lognormal(0, 1.2, usual.substitutions.shape),
            site_contexts=usual.site_contexts * rng.lognormal(-0.5, 1, usual.site_contexts.shape),
            stutter=usual.stutter * slips / (1 + usual.stutter * slips / 0.45),
        ).save(folder / "far.json")
        scores = []
        for profile in (None, folder / "far.json"):
            simulate_and_call(folder, platform, 8_000_000, **TUMOR, errors=profile, seed=41)
            scores.append(f1(tally(score(folder, GRCH37))))
        row(platform, *scores)


def _applied(bases: str, variants: pd.DataFrame) -> str:
    pieces, at = [], 0
    for pos, ref, alt in variants.sort_values("pos")[["pos", "ref", "alt"]].itertuples(index=False):
        if pos - UNSEEN >= at:
            pieces, at = [*pieces, bases[at : pos - UNSEEN], alt], pos - UNSEEN + len(ref)
    return "".join([*pieces, bases[at:]])


def art(folder: Path) -> None:
    """The simulator gives only the variants. ART (Huang et al. 2012) reads each clone's haplotypes as a HiSeq 2500."""
    where = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + ART_BASES}"}
    run("simulate", **where, **TUMOR | {"depth": 1}, no_copy_number=True, seed=42, outdir=folder)
    bases = Reference(GRCH37).fetch("21", UNSEEN, UNSEEN + ART_BASES).decode()
    germline = read_vcf(folder / "germline.vcf.gz", formats=["GT"]).records
    somatic = read_vcf(folder / "truth.vcf.gz", ["AF", "HAPLOTYPE"]).records
    fraction, steps = numbers(somatic["info_AF"]), []
    for haplotype in (1, 2):
        own = numbers(somatic["info_HAPLOTYPE"]) == haplotype
        inherited = germline[germline["format_GT"].str.split("|").str[haplotype - 1] == "1"]
        levels = np.unique([0, 0.5, *fraction[own]])
        for share, level in zip(np.diff(levels), levels[1:], strict=True):
            name = f"clone{len(steps)}"
            clone = _applied(bases, pd.concat([inherited, somatic[own & (fraction >= level)]]))
            (folder / f"{name}.fa").write_text(f">{name}\n{clone}\n")
            reads = f"-ss HS25 -p -l 150 -m 400 -s 80 -na -q -f {share * TUMOR['depth']} -rs {len(steps)}"
            steps.append(f"art_illumina {reads} -i {name}.fa -o {name}.")
    (folder / "cut.fa").write_text(f">21\n{'N' * UNSEEN}{bases}\n")
    header = rf"sed '/^@SQ/s/LN:.*/LN:{Reference(GRCH37).lengths['21']}/'"
    steps += [
        "cat clone*.1.fq > 1.fq; cat clone*.2.fq > 2.fq; bwa index cut.fa",
        f"bwa mem cut.fa 1.fq 2.fq | {header} | samtools sort -l 1 -o tumor.bam; samtools index tumor.bam",
    ]
    subprocess.run(["bash", "-eo", "pipefail", "-c", "\n".join(steps)], cwd=folder, check=True, capture_output=True)
    inputs = {"tumor": folder / "tumor.bam", "germline_resource": folder / "resource.vcf.gz"}
    call(folder, "illumina", **inputs, **where, purity=TUMOR["purity"])  # without copy-number changes none is fitted
    labels = score(folder, GRCH37)
    false = labels.query.loc[labels.query["label"] == "FP", "pos"]
    row("ART, 3 Mb at 50x", f1(tally(labels)), f"{false.isin(germline['pos']).sum()} of the false calls are germline")


def formalin(folder: Path) -> None:
    row("30 kb at 500x, formalin at 1%", "Variants at 3% found", "False calls")
    for seed in (1, 2, 3):
        panel = {"assay": "panel", "depth": 500, "targets": 150, "fractions": (0.03, 0.03), "unlisted_per_mb": 0}
        simulate_and_call(folder, "illumina", 2_000_000, **panel, mutations_per_mb=300, formalin=0.01, seed=seed)
        labels = score(folder, GRCH37, min_fraction=0, assay="panel")
        true = Counter(labels.truth["label"])
        row(f"Seed {seed}", f"{true['TP']} of {true.total()}", (labels.query["label"] == "FP").sum())


if __name__ == "__main__":
    sections(far_errors, art, formalin)
