"""Every platform's and assay's defaults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    long_reads: bool
    min_alt_bq: float  # LowAltBQ
    min_alt_mq: float = 20  # LowAltMQ
    near_end: float = 0.7  # ReadStartEnd: the allele's share of reads near an end, beyond the others' share
    strand_phred: float = 30  # StrandBias: p < 0.001
    weak_strand: float = 0.2  # ... and the poorer strand shows under this much of the fraction
    realigned: float = 0.5  # Realignment
    min_entropy: float = 0.5  # LowSeqEntropy
    entropy_fraction: float = 0.15  # ... for an indel under this fraction


PLATFORMS = {
    "ont": Platform(long_reads=True, min_alt_bq=10),
    "hifi": Platform(long_reads=True, min_alt_bq=12),
    "illumina": Platform(long_reads=False, min_alt_bq=16),
}


@dataclass(frozen=True)
class Assay:
    min_fraction: float
    warn_depth: int  # QC limits on the median depth
    fail_depth: int
    least_rate: float = 0.04  # how far self-calibration may lower the model's mutation rate
    shared_ends: bool = False  # reads start at primers, so duplicate flags and read ends mean nothing


ASSAYS = {
    "wgs": Assay(min_fraction=0.05, warn_depth=20, fail_depth=10),
    "exome": Assay(min_fraction=0.05, warn_depth=50, fail_depth=20),
    "panel": Assay(min_fraction=0.005, warn_depth=250, fail_depth=100, least_rate=0.3),
    "amplicon": Assay(min_fraction=0.005, warn_depth=250, fail_depth=100, least_rate=0.3, shared_ends=True),
}
