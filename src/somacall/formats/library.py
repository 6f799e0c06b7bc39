"""What a file's header and first reads say about its library: UMIs, consensus reads and Nanopore duplex reads."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pysam

UMI_SOURCES = (None, "MI", "RX", "name")
NO_UMI, UMI_IN_MI, UMI_IN_RX, UMI_IN_NAME = range(4)

_MOST = 0.9
_FEWEST_UMIS = 12  # in effect; a sample's index, also written in names, has up to four values and their misreadings
_UMI_IN_NAME = re.compile(r"[:_]([ACGTN+-]{4,})$")
_CONSENSUS_PROGRAM = re.compile(r"^@PG\t.*(Call(Molecular|Duplex|Codec)ConsensusReads|\t(ID|PN):gencore)", re.MULTILINE)
_CONSENSUS_TAGS = (("cD", "cM"), ("XV", "XW"), ("FR",))  # fgbio, DRAGEN, gencore
_CONSENSUS_NAME = re.compile(r"(Consensus|Singleton)_read_|Marianas:")  # UMIErrorCorrect, Marianas
_FGBIO_NAME, _FGBIO_QUALITY = re.compile(r"[^:]*:\d+$"), 45
_CONSENSUS_QUALITY = 60  # recalibration and the newest short-read instruments reach the 50s without any consensus


class Library(NamedTuple):
    long_reads: bool
    umi: int = NO_UMI
    consensus: bool = False  # each read or pair is one molecule already
    duplex_tags: bool = False  # Nanopore's dx

    @property
    def needs_tags(self) -> bool:
        return self.umi != NO_UMI or self.duplex_tags


def _is_consensus(read: pysam.AlignedSegment, long_reads: bool) -> bool:
    name = read.query_name or ""
    if _CONSENSUS_NAME.match(name) or any(all(map(read.has_tag, tags)) for tags in _CONSENSUS_TAGS):
        return True
    limit = _FGBIO_QUALITY if _FGBIO_NAME.match(name) else _CONSENSUS_QUALITY
    return not long_reads and max(read.query_qualities or [0]) >= limit


def _umi_of(read: pysam.AlignedSegment, source: int) -> object:
    if source == UMI_IN_NAME:
        found = _UMI_IN_NAME.search(read.query_name or "")
        return found and found[1]
    with suppress(KeyError, ValueError):  # absent, or damaged
        return read.get_tag(UMI_SOURCES[source] or "")
    return None


def _umi_source(reads: Sequence[pysam.AlignedSegment]) -> int:
    for source in (UMI_IN_MI, UMI_IN_RX, UMI_IN_NAME):
        counts = Counter(str(umi) for read in reads if (umi := _umi_of(read, source)) is not None)
        tagged = counts.total()
        if tagged > _MOST * len(reads) and tagged**2 >= _FEWEST_UMIS * sum(n * n for n in counts.values()):
            return source
    return NO_UMI


def detect_library(header: str, reads: Sequence[pysam.AlignedSegment], long_reads: bool) -> Library:
    """From a sample's first reads, so that every shard and region of it is read alike."""
    some = reads[:: len(reads) // 200 + 1]
    consensus = bool(_CONSENSUS_PROGRAM.search(header)) or (
        2 * sum(_is_consensus(read, long_reads) for read in some) > len(some)
    )
    duplex_tags = long_reads and any(read.has_tag("dx") for read in reads)
    return Library(long_reads, NO_UMI if consensus else _umi_source(reads), consensus, duplex_tags)
