"""What `scan` assumes of each platform and assay. The limits of `classify` are in classify/thresholds.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    long_reads: bool
    # For rebuilding whole alleles; see evidence.rebuilding.choice.Tolerance.
    edits: float
    misread: float
    rebuilt_from: float


PLATFORMS = {
    "ont": Platform(long_reads=True, edits=0.12, misread=0.5, rebuilt_from=0.03),
    "hifi": Platform(long_reads=True, edits=0.04, misread=0.2, rebuilt_from=0.005),
    "illumina": Platform(long_reads=False, edits=0.04, misread=0.1, rebuilt_from=0.001),
}


@dataclass(frozen=True)
class Assay:
    min_fraction: float
    shared_ends: bool = False  # reads start at primers, so duplicate flags and read ends mean nothing


ASSAYS = {
    "wgs": Assay(min_fraction=0.05),
    "exome": Assay(min_fraction=0.05),
    "panel": Assay(min_fraction=0.005),
    "amplicon": Assay(min_fraction=0.005, shared_ends=True),
}
