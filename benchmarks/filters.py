"""What each hard filter removes and costs, on the tuning regions and on simulated runs with odd chemistry."""

from collections import Counter
from pathlib import Path

from benchmarks.harness import DATA, GRCH37, PLATFORMS, call, row, run, score, sections, simulate_and_call
from benchmarks.real_reads import TUNING
from somacall.classify.filters import FILTERS
from somacall.formats.vcf import ALLELE, read_vcf

HARD = [rule.name for rule in FILTERS if rule.checks] + ["VariantCluster"]


def effects(folder: Path, fasta: Path, platform: str, regions: Path | None = None) -> Counter:
    """Unlisted records by platform, filter, truth, and whether QUAL alone would have passed them."""
    records = read_vcf(folder / "calls.vcf.gz").records
    records = records[records["filter"].str.split(";").map({"PASS", "LowQual", *HARD}.issuperset)].reset_index(
        drop=True
    )
    labels = score(folder, fasta, records[ALLELE], regions).query["label"]
    failed = records["filter"].str.split(";").explode().to_frame().join(labels[~labels.index.duplicated()])
    failed["believed"] = ~records["filter"].str.contains("LowQual")
    return Counter((platform, *cells) for cells in failed.to_numpy())


def hard_filters(folder: Path) -> None:
    counts: Counter = Counter()
    for reads in TUNING:
        for seed in (1, 2, 3):
            source = {"reads": DATA / "reads" / reads.file, "germline": reads.resource}
            run("synthesize", **source, **reads.options(), seed=seed, outdir=folder)
            call(
                folder, reads.platform, tumor=folder / "tumor.bam", germline_resource=reads.resource, **reads.options()
            )
            counts += effects(folder, reads.fasta, reads.platform, reads.confident(folder))
    for platform in PLATFORMS:
        aligned = {"aligner": "bwa"} if platform == "illumina" else {}
        faults = ({"motif_error": 0.5}, {"paralogs_per_mb": 40}, {"inflated_qualities": 15}, aligned)
        for seed, fault in enumerate(faults):
            sample = {"vary": True, "mutations_per_mb": 200, "unlisted_per_mb": 0, "seed": seed, **fault}
            simulate_and_call(folder, platform, 1_000_000, {"no_self_calibration": True}, **sample)
            counts += effects(folder, GRCH37, platform)
    row("False, true: all that fail it (those over the QUAL threshold)", *PLATFORMS)
    for name in (*HARD, "PASS"):
        believed, doubted = (
            {(p, label): counts[p, name, label, state] for p in PLATFORMS for label in ("FP", "TP")}
            for state in (True, False)
        )
        every = Counter(believed) + Counter(doubted)
        row(
            name, *(f"{every[p, 'FP']}, {every[p, 'TP']} ({believed[p, 'FP']}, {believed[p, 'TP']})" for p in PLATFORMS)
        )


if __name__ == "__main__":
    sections(hard_filters)
