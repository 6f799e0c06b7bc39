"""Segmenting a scan's genome ahead of `classify`, which then gives the records that it would have given alone."""

from pathlib import Path

from somacall import __version__
from somacall.classify.pairing import without_doubtful_normal
from somacall.models.bundle import digest
from somacall.store.evidence import Evidence
from somacall.verdict.identity import check_pair
from somacall.verdict.segmentation import Segmentation, segment_genome
from somacall.verdict.segmentation_file import read_segmentation, write_segmentation


def _source(evidence: Evidence, sex: str | None) -> str:
    return digest([__version__, evidence.scan, sex])


def store_segmentation(path: Path, evidence: Evidence, sex: str | None) -> Segmentation:
    sites, bins = evidence.read("sites"), evidence.read("bins")
    if evidence.paired:
        pair = check_pair(sites, None, bins)  # the calls can show a swap, but not where the normal is doubtful
        sites, bins = without_doubtful_normal(sites, "pos", pair), without_doubtful_normal(bins, "start", pair)
    segmentation = segment_genome(sites, bins, evidence.scan["contigs"], sex)
    write_segmentation(path, segmentation, _source(evidence, sex))
    return segmentation


def stored_segmentation(path: Path, evidence: Evidence, sex: str | None) -> Segmentation:
    return read_segmentation(path, _source(evidence, sex))
