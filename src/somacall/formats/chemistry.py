"""Data that the shipped models do not know, told by a sample's header and first reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypedDict

import numpy as np
from pysam import AlignedSegment

from somacall.formats.records import DELETE, INSERT, SKIP

_SPLICED_SHARE = 0.02
_NOISY_GAPS = 0.015  # a base, in the median Nanopore read
_RNA = re.compile(
    r"^@PG.*(\t(ID|PN):(STAR|tophat|hisat2?(?!.*--no-spliced-alignment))\b|SplitNCigarReads|x ?splice|preset.ISOSEQ)"
    r"|^@RG.*basecall_model=rna",
    re.MULTILINE | re.IGNORECASE,
)
_SUBREADS, _SUBREAD_NAME = re.compile(r"^@RG.*READTYPE=SUBREAD", re.MULTILINE), re.compile(r"m\w+/\d+/\d+_\d+$")
_ION_TORRENT = re.compile(r"^@RG.*\tPL:ION[ _]?TORRENT|^@PG.*\t(ID|PN):tmap\b", re.MULTILINE | re.IGNORECASE)
_ULTIMA = re.compile(r"^@RG.*\tPL:ULTIMA", re.MULTILINE | re.IGNORECASE)
_R9 = re.compile(r"^@RG.*\t(DS|PM):[^\t]*(?<![a-z\d])r9(4|41|\.\d|\b)|^@PG.*dna_r9", re.MULTILINE | re.IGNORECASE)
_HOMOPOLYMERS = "which the shipped models never saw: expect false indels in homopolymers"


class Finding(TypedDict):
    state: Literal["warn", "fail"]
    reason: str


def _count(read: AlignedSegment, *kinds: int) -> int:
    operations = read.get_cigar_stats()[1]
    return sum(operations[kind] for kind in kinds)


def unknown_data(role: str, header: str, reads: Sequence[AlignedSegment], platform: str) -> Iterator[Finding]:
    """It fails where calls mean little, and warns where some kinds of error are commoner than the models expect."""
    reads = reads[:: len(reads) // 500 + 1]

    def share(has: Callable[[AlignedSegment], object]) -> float:
        return sum(bool(has(read)) for read in reads) / max(len(reads), 1)

    def finding(state: Literal["warn", "fail"], what: str) -> Finding:
        return {"state": state, "reason": f"the {role}'s reads are {what}"}

    if _RNA.search(header) or share(lambda read: _count(read, SKIP)) > _SPLICED_SHARE:
        yield finding("fail", "RNA, by their aligner or spliced gaps: editing and expression distort every call")
    if platform == "ont":
        gaps = [_count(read, INSERT, DELETE) / read.reference_length for read in reads if read.reference_length]
        if _R9.search(header) or (gaps and np.median(gaps) > _NOISY_GAPS):
            yield finding("warn", f"Nanopore R9 or as noisy, {_HOMOPOLYMERS}")
    # ccs keeps no SUBREAD group, and names its reads otherwise.
    if _SUBREADS.search(header) or share(lambda read: _SUBREAD_NAME.match(read.query_name or "")) > 0.5:
        yield finding("fail", "PacBio subreads, which are noisy and repeat each molecule: run ccs first")
    if _ULTIMA.search(header) or share(lambda read: read.has_tag("tp") and read.has_tag("t0")) > 0.5:
        yield finding("warn", f"Ultima's, {_HOMOPOLYMERS}")
    elif _ION_TORRENT.search(header) or share(_is_ion_torrent) > 0.5:
        yield finding("warn", f"Ion Torrent's, {_HOMOPOLYMERS}")


def _is_ion_torrent(read: AlignedSegment) -> bool:
    """By its flow signals, which outlast a header."""
    return read.has_tag("ZF") and read.has_tag("ZM") and not read.is_paired
