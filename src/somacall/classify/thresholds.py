"""Every limit at which `classify` decides something. QUAL's threshold is the model's, or --min-qual."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlatformLimits:
    min_alt_bq: float  # LowAltBQ
    piece_share: float  # of a whole allele's molecules, that may show just a piece of it through read errors
    efficiency: dict[str, float]  # by kind, the share of an allele's molecules that show it


PLATFORM_LIMITS = {
    "ont": PlatformLimits(min_alt_bq=10, piece_share=0.4, efficiency={"snv": 0.96, "indel": 0.85}),
    "hifi": PlatformLimits(min_alt_bq=12, piece_share=0.2, efficiency={"snv": 1.0, "indel": 0.95}),
    "illumina": PlatformLimits(min_alt_bq=16, piece_share=0.1, efficiency={"snv": 0.98, "indel": 0.9}),
}


@dataclass(frozen=True)
class AssayLimits:
    warn_depth: int  # QC limits on the median depth
    fail_depth: int
    aimed_at: float  # mutations that the targets were chosen to hold, however small they are


ASSAY_LIMITS = {
    "wgs": AssayLimits(warn_depth=20, fail_depth=10, aimed_at=0),
    "exome": AssayLimits(warn_depth=50, fail_depth=20, aimed_at=0),
    "panel": AssayLimits(warn_depth=250, fail_depth=100, aimed_at=1.5),
    "amplicon": AssayLimits(warn_depth=250, fail_depth=100, aimed_at=1.5),
}

MAX_QUAL = 60
USUAL_PER_MB, DENSEST_PER_MB = 10, 50  # mutations, until the sample shows its own rate
KNOWN_FACTOR = 10  # on the prior of a known driver or a germline allele, over the model's mutation rate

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
CLUSTER_PAIR_PHRED = 10  # formalin and oxidation damage one strand of a molecule; five such molecules reach this
CLUSTER_NOISE_Z, CLUSTER_NOISE = 3, 0.6  # differences per 100 bases
CLUSTER_FRAGMENTS, CLUSTER_IN_NORMAL = 5, 0.03

# Drivers: the count odds over which one is a candidate at any fraction, or `below_threshold`. For an SNV these are
# likelihood ratios of 80 and 7.
CANDIDATE_ODDS, SEEN_ODDS, SEEN_FRAGMENTS = -10.5, -13.0, 2
NOT_FOUND_POWER = 0.95

# Phase sets: the molecules that two calls must share, and their share of the rarer call's
PHASE_MOLECULES, PHASE_SHARE = 2, 0.05

# NormalArtifact: the chance of so many molecules in the normal, from errors and the tumor that other calls show there
IN_NORMAL_P, IN_NORMAL_FRACTION = 1e-3, 0.05
OWN_TUMOR_IN_NORMAL = 0.02  # of its fraction in the tumor: what one allele may have in the normal beyond the others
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

# Coverage: the callable share of a genome that warns, and the shares at which much or all of something is missing
GENOME_CALLABLE_LIMIT, MUCH_MISSING, ALL_MISSING = 0.85, 0.5, 0.1
LARGE_CHROMOSOME = 10_000  # targeted bases; a panel's lone failed amplicon is no missing chromosome

# Another FASTA: the share of a contig's callable bases, and their number, at which nearly all reads differ from it
OTHER_FASTA, LONGEST_DIFFERENCE = ((0.1, 100), (0.01, 1000)), 50

# Errors and calls: warn, fail
DAMAGE_LIMITS = (0.003, 0.03)
ERROR_RATE_LIMITS = {"illumina": (0.01, 0.03), "hifi": (0.01, 0.03), "ont": (0.02, 0.05)}
CALL_LIMITS, DAMAGE_CALL_LIMITS = (500, 1500), (50, 500)  # per Mb; the second where they look like damage
FEW_CALLS = 25

UNDER_A_HAPLOTYPE = 0.01  # the chance of so few molecules, from a haplotype that the normal has lost
LEAST_TMB_BASES = 500_000
