"""Every limit at which `classify` decides something. QUAL's threshold is the model's, or --min-qual."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlatformLimits:
    min_alt_bq: float  # LowAltBQ
    piece_share: float  # of a whole allele's fragments, that may show just a piece of it through read errors
    # Errors per fragment, for the test of a rare driver: at least this for an SNV, and this for a short indel.
    snv_errors: float
    indel_errors: float


PLATFORM_LIMITS = {
    "ont": PlatformLimits(min_alt_bq=10, piece_share=0.4, snv_errors=2e-3, indel_errors=5e-3),
    "hifi": PlatformLimits(min_alt_bq=12, piece_share=0.2, snv_errors=3e-4, indel_errors=2e-3),
    "illumina": PlatformLimits(min_alt_bq=16, piece_share=0.1, snv_errors=1e-4, indel_errors=1e-4),
}


@dataclass(frozen=True)
class AssayLimits:
    warn_depth: int  # QC limits on the median depth
    fail_depth: int
    least_rate: float  # how far self-calibration may lower the model's mutation rate


ASSAY_LIMITS = {
    "wgs": AssayLimits(warn_depth=20, fail_depth=10, least_rate=0.04),
    "exome": AssayLimits(warn_depth=50, fail_depth=20, least_rate=0.04),
    "panel": AssayLimits(warn_depth=250, fail_depth=100, least_rate=0.3),
    "amplicon": AssayLimits(warn_depth=250, fail_depth=100, least_rate=0.3),
}

MAX_QUAL = 60

# Hard filters
MIN_ALT_MQ = 20
NEAR_END = 0.7  # the allele's share of reads near an end, beyond the others' share
OUTER_CLIPS = 0.9  # a real junction falls as often at the inner end of a read
STRAND_PHRED, WEAK_STRAND = 30, 0.2  # p < 0.001, and the poorer strand shows under this much of the fraction
REALIGNED = 0.5
MIN_ENTROPY, ENTROPY_FRACTION = 0.5, 0.15
OTHER_HAPLOTYPE_READS, OTHER_HAPLOTYPE_SHARE, MULTIHAP_FRACTION = 2, 0.6, 0.5
FOREIGN_ALT, FOREIGN_REST = 0.6, 0.2

# VariantCluster: so many calls within so many bases, of which those fail that have one of the signs that follow
CLUSTER_SIZE, CLUSTER_SPAN = 3, 200
HOMOZYGOUS = 0.8  # misplaced reads lie among the rightful ones, so they never reach this fraction
CLUSTER_MQ, CLUSTER_LOW_MQ = 50, 0.1
CLUSTER_CLIPPED, CLUSTER_IMPROPER, CLUSTER_FOREIGN = 0.6, 0.3, 0.5
CLUSTER_BQ_Z, CLUSTER_STRAND_PHRED, CLUSTER_STARTS = -4, 20, 0.5
CLUSTER_PAIR_PHRED = 10  # formalin and oxidation damage one strand of a molecule; five such fragments reach this
CLUSTER_NOISE_Z, CLUSTER_NOISE = 3, 0.6  # differences per 100 bases
CLUSTER_FRAGMENTS, CLUSTER_IN_NORMAL = 5, 0.03

# Drivers: the chance of so many errors under which one is a candidate at any fraction, or `below_threshold`
CANDIDATE_P, SEEN_P, SEEN_FRAGMENTS = 1e-3, 1e-2, 2
SLIPPAGE_FROM, MOST_SLIPPAGE, LONG_INDEL_ERRORS = 3, 0.1, 1e-5  # indel errors double with each further repeat copy
NOT_FOUND_POWER = 0.95

# Phase sets: the molecules that two calls must share, and their share of the rarer call's
PHASE_MOLECULES, PHASE_SHARE = 2, 0.05

NEAR_GERMLINE = 0.1  # VarNet's germline rule

# Detection power
ASSUMED_PURITY = 0.2  # where none is known: the least tumor content that labs commonly accept
LOW_POWER = 0.5  # a miss is likelier than a call
WELL_POWERED = 0.9

# QC: warn, fail
NORMAL_DEPTH_LIMITS = (15, 5)
CONTAMINATION_LIMITS = (0.02, 0.05)
LISTED_LIMITS = (0.8, 0.5)
CALLABLE_LIMIT = 0.9
INHERITED_FRAGMENTS = 2  # in the normal, for an event that is too long to call
