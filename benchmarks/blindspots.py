"""The context model: python -m benchmarks.blindspots accuracy | scale [VARIANTS]

accuracy  fits real Nanopore calls on 20:1-40 Mb, and judges the rest against vcfeval's labels.
scale     fits two simulated pipelines on a genome of 48 copies of chromosome 20, each with its own variants.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from scipy.special import expit

from benchmarks.compare import CONFIDENT, DATA, HG002, somacall, vcfeval_labels
from somacall.blindspots.held_out import evaluate
from somacall.formats.intervals import Intervals, inside, read_bed, write_bed
from somacall.formats.reference import Reference
from somacall.formats.text import line_bytes
from somacall.formats.vcf_output import column_line

SPLIT = 40_000_000
COPIES = 48
TRACKS = ("segdup_all", "lowmap_l150_m1_e0", "lowmap_l250_m0_e0",
          "tandem_repeats_trdb", "repeats_51to200bp", "repeats_gt200bp")  # fmt: skip


def track_options(folder, suffix):
    return [word for name in TRACKS for word in ("--track", f"{name}={folder / name}{suffix}")]


def accuracy(folder):
    write_bed(folder / "fit.bed", read_bed(CONFIDENT).intersect(Intervals.of("20", 0, SPLIT)))
    labels = vcfeval_labels("genotype", "truth").query(f"pos > {SPLIT} and label in ('TP', 'FN')")
    for name, tracks in (("FASTA alone", []), ("with tracks", track_options(DATA / "tracks", ".bed.gz"))):
        options = HG002 | {"--regions": folder / "fit.bed", "--threads": 1, "--outdir": folder}
        seconds, _ = somacall("blindspots", "fit", *tracks, options=options)
        options = {"--model": folder, "--vcf": HG002["--truth"], "--fasta": HG002["--fasta"], "--outdir": folder}
        somacall("blindspots", "predict", *tracks, options=options)
        rows = pd.read_csv(folder / "predictions.tsv", sep="\t").merge(labels, on=["pos", "ref", "alt"])
        is_indel = rows["ref"].str.len() != rows["alt"].str.len()
        print(f"{name}: fitted in {seconds:.0f} CPU s")
        for kind, some in (("indel", rows[is_indel]), ("snv", rows[~is_indel])):
            judged = evaluate(some["recall"].to_numpy(), (some["label"] == "TP").to_numpy())
            print("  {}: {variants} alleles, {errors} missed, AUROC {auroc:.3f}, recall {predicted:.4f} predicted "
                  "and {observed:.4f} observed".format(kind, **judged))  # fmt: skip


def draw_variants(bases, runs, count, rng):
    """SNVs anywhere; 15% are indels, over half of which lengthen or shorten a homopolymer."""
    in_run = rng.choice(len(runs), count * 8 // 100, replace=False)
    pos = np.r_[runs[in_run, 0] - 1, rng.integers(100, len(bases) - 100, count - len(in_run))]
    run = np.r_[runs[in_run, 1], np.zeros(count - len(in_run), int)]
    size = np.where(np.arange(count) < count * 0.15, rng.geometric(np.where(run, 0.7, 0.3)).clip(max=40), 0)
    text = np.lib.stride_tricks.sliding_window_view(bases, 41)[pos]
    short = pd.Series(text[:, :1].copy().view("S1")[:, 0].astype(str))
    long = pd.Series(np.where(np.arange(41) <= size[:, None], text, 0).view("S41")[:, 0].astype(str))
    deletion = rng.random(count) < 0.5
    alt = short.where(deletion, long).where(size > 0, short.map(dict(zip("ACGT", "GTAC", strict=True))))
    table = pd.DataFrame({"pos": pos, "ref": long.where(deletion, short), "alt": alt, "run": run, "size": size})
    return table[~long.str.contains("N")].drop_duplicates("pos").sort_values("pos")


def vcf_lines(contig, rows, genotypes):
    start = f"{contig}\t" + (rows["pos"] + 1).astype("str") + "\t.\t" + rows["ref"] + "\t" + rows["alt"]
    return line_bytes(start + "\t30\tPASS\t.\tGT\t" + genotypes)


def write_genome(folder, variants):
    """A FASTA of 3 GB, its tracks, the truth and two pipelines' calls."""
    reference, contigs = Reference(HG002["--fasta"]), [f"copy{number}" for number in range(COPIES)]
    bases = reference.array("20", 0, reference.lengths["20"])
    lines = np.column_stack([bases.reshape(-1, 80), np.full(len(bases) // 80, ord("\n"), np.uint8)]).tobytes()
    with (folder / "genome.fa").open("wb") as file:
        for contig in contigs:
            file.writelines([f">{contig}\n".encode(), lines])
    pysam.faidx(str(folder / "genome.fa"))
    write_bed(folder / "regions.bed", Intervals.whole(dict.fromkeys(contigs, len(bases))))
    spans = {name: read_bed(DATA / f"tracks/{name}.bed.gz").spans["20"] for name in TRACKS}
    for name in TRACKS:
        write_bed(folder / f"{name}.bed", Intervals(dict.fromkeys(contigs, spans[name])))
    starts = np.flatnonzero(bases[1:] != bases[:-1]) + 1
    long = np.flatnonzero(np.diff(starts) >= 6)
    runs = np.column_stack([starts[long], starts[long + 1] - starts[long]])
    rng, header = np.random.default_rng(1), f"##fileformat=VCFv4.2\n{column_line(['sample'])}\n".encode()
    files = {name: (folder / f"{name}.vcf").open("wb") for name in ("truth", "short", "long")}
    for file in files.values():
        file.write(header)
    for contig in contigs:
        rows = draw_variants(bases, runs, int(variants / 2 / COPIES * 1.07), rng)  # some fall on N
        homozygous = rng.random(len(rows)) < 0.4
        files["truth"].write(vcf_lines(contig, rows, np.where(homozygous, "1/1", "0/1")))
        unmappable = inside(spans["lowmap_l150_m1_e0"], rows["pos"])
        for name, per_base, mapping in (("short", 0.08, 4.5), ("long", 0.25, 1.0)):
            missed = rng.random(len(rows)) > expit(
                5.5 - 1.5 * (rows["size"] > 0) - per_base * rows["run"] - mapping * unmappable
            )
            called = ~missed | (rng.random(len(rows)) < 0.3)  # some misses are wrong genotypes
            files[name].write(vcf_lines(contig, rows[called], np.where(homozygous ^ missed, "1/1", "0/1")[called]))
    for file in files.values():
        file.close()


def scale(folder, variants=8_000_000):
    write_genome(folder, int(variants))
    options = {"--truth": folder / "truth.vcf", "--fasta": folder / "genome.fa", "--regions": folder / "regions.bed"}
    queries = [word for name in ("short", "long") for word in ("--query", folder / f"{name}.vcf")]
    started = time.perf_counter()
    seconds, memory = somacall(
        "blindspots",
        "fit",
        *queries,
        *track_options(folder, ".bed"),
        options=options | {"--threads": 2, "--outdir": folder},
    )
    print(f"{seconds:.0f} CPU s, {time.perf_counter() - started:.0f} s on the clock, {memory:.2f} GB")
    metrics = json.loads((folder / "metrics.json").read_text())
    for kind in ("snv", "indel"):
        print("  {}: {} variants; held out AUROC {auroc:.3f}, recall {predicted:.4f} predicted and {observed:.4f} "
              "observed".format(kind, metrics[kind]["variants"], **metrics[kind]["held_out"]))  # fmt: skip


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"accuracy": accuracy, "scale": scale}[sys.argv[1]](Path(scratch), *sys.argv[2:])
