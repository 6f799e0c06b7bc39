"""The counts against samtools mpileup, on all the real reads."""

import re
import subprocess
from collections import Counter, defaultdict

import pysam
import pytest

from somacall.formats.alignments import detect_platform, open_alignments
from somacall.formats.library import Library
from somacall.formats.reference import Reference
from tests.builders import measured

pytestmark = pytest.mark.real
GRCH37, GRCH38 = "reference/GRCh37.20_21.fa.gz", "reference/GRCh38.partial.fa.gz"
READS = {
    "illumina/HG002.bam": (GRCH37, "20"),
    "illumina/NA12878.bam": (GRCH37, "20"),
    "illumina/NA12878.deep.cram": (GRCH37, "20"),
    "colo829/tumor.bam": ("reads/colo829/reference.fa.gz", "6"),
    "colo829/normal.bam": ("reads/colo829/reference.fa.gz", "6"),
    "hifi/HG002.chr20.bam": (GRCH38, "chr20"),
    "hifi/HG003.chr20.bam": (GRCH38, "chr20"),
    "hifi/HG002.chr11.bam": (GRCH38, "chr11"),
    "ont/HG002.chr20.bam": (GRCH38, "chr20"),
    "ont/unnamed.chr4.bam": ("reads/ont/unnamed.chr4.fa.gz", "chr4"),
}


def split_bases(text):
    """An mpileup column as (base, indel that follows) for each read."""
    at = 0
    while at < len(text):
        at += 2 * (text[at] == "^")
        base, indels = text[at], ""
        at += 1
        while size := re.match(r"[+-](\d+)", text[at : at + 8]):
            indels += text[at : at + size.end() + int(size[1])]
            at += size.end() + int(size[1])
        at += text[at : at + 1] == "$"
        yield base.upper().replace(",", "."), indels.upper()


def mpileup(reads, fasta, contig, positions, long_reads, folder):
    """By position, what each fragment's reads show, under the read rules of docs/calling.md."""
    (folder / "positions").write_text("".join(f"{contig}\t{pos + 1}\n" for pos in positions))
    rules = ["-A", "-B", "-x", "-d0", "-Q0", "-q5", "--ff", str(0x704 if long_reads else 0xF04)]
    command = [
        "samtools",
        "mpileup",
        *rules,
        "--output-extra",
        "QNAME,FLAG",
        "-r",
        contig,
        "-l",
        folder / "positions",
        "-f",
        fasta,
        reads,
    ]
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        _, pos, _, _, bases, _, names, flags = line.split("\t")
        fragments, copies = defaultdict(list), Counter()
        for name, flag, shown in zip(names.split(","), flags.split(","), split_bases(bases), strict=True):
            copies[name, int(flag) & 0xC0] += 1  # only a first and a second read make one fragment
            fragments[name, copies[name, int(flag) & 0xC0]].append(shown)
        yield int(pos) - 1, list(fragments.values())


@pytest.mark.parametrize("name", READS)
def test_counts_equal_mpileups_but_where_alleles_are_rebuilt(data, tmp_path, monkeypatch, name):
    reads, fasta, contig = data / "reads" / name, data / READS[name][0], READS[name][1]
    platform = detect_platform(open_alignments(reads, Reference(fasta)))
    assert platform == name.split("/")[0].replace("colo829", "illumina")
    # mpileup knows of neither unmarked copies nor false ends.
    monkeypatch.setattr("somacall.evidence.molecules.distinct_by_ends", lambda reads, _: reads["flag"] & 1024 == 0)
    monkeypatch.setattr("somacall.evidence.fragments._dispute_false_ends", lambda *_: None)
    monkeypatch.setattr("somacall.scan.samples.detect_library", lambda _, __, long_reads: Library(long_reads))
    rebuilt = measured(reads, fasta, region=contig)
    monkeypatch.setattr("somacall.evidence.rebuilding.run.regions", lambda *_: [])
    table = measured(reads, fasta, region=contig)
    same = table[["depth", "alt_count"]].eq(rebuilt[["depth", "alt_count"]].reindex(table.index)).all(axis=1)
    assert same.mean() > (0.6 if "colo829" in name else 0.7)  # those windows are HLA
    table = table.reset_index()
    columns = dict(mpileup(reads, fasta, contig, sorted(set(table["pos"])), platform != "illumina", tmp_path))
    snvs, unequal, agreeing = table[table["length"] == 0], 0, []
    assert len(snvs) > 50
    for row in snvs.itertuples():
        bases = Counter(shown[0][0] for shown in columns[row.pos] if len({base for base, _ in shown}) == 1)
        assert row.depth == len(columns[row.pos]), row.pos
        # A deletion and an insertion of one length that touch are read as substitutions.
        assert bases["."] <= row.ref_count <= bases["."] + bases["*"], row.pos
        assert bases[row.alt] <= row.alt_count <= bases[row.alt] + bases["*"], row.pos
        unequal += (row.ref_count, row.alt_count) != (bases["."], bases[row.alt])
    assert unequal <= 0.01 * len(snvs)
    # mpileup takes indels as the aligner placed them, so it misses those that left-alignment gathers.
    for row in table[table["length"].abs().between(1, 9) & (table["start"] > table["pos"])].itertuples():
        spelled = f"{row.length:+.0f}{(row.ref if row.length < 0 else row.alt)[1:]}"
        assert row.depth == len(columns[row.pos]), row.pos
        agreeing.append(row.alt_count == sum(any(indel == spelled for _, indel in shown) for shown in columns[row.pos]))
    assert sum(agreeing) >= 0.98 * len(agreeing) > 0


def test_long_reads_are_told_apart_without_names_or_header(data, tmp_path):
    for name in ("hifi/HG002.chr20.bam", "hifi/HG003.chr20.bam", "ont/HG002.chr20.bam"):
        with pysam.AlignmentFile(str(data / "reads" / name)) as source:
            header = {"SQ": source.header.to_dict()["SQ"], "RG": [{"ID": "1", "PL": "ILLUMINA"}]}
            with pysam.AlignmentFile(str(tmp_path / "renamed.bam"), "wb0", header=header) as renamed:
                for number, read in zip(range(30), source, strict=False):
                    read.query_name = f"SRR1.{number}"
                    renamed.write(read)
        pysam.index(str(tmp_path / "renamed.bam"))
        assert (
            detect_platform(open_alignments(tmp_path / "renamed.bam", Reference(data / GRCH38))) == name.split("/")[0]
        )
