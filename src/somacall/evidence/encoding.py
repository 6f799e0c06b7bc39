"""What the encoder hands to the models: the features, the pileup tensor and the read images."""

from dataclasses import dataclass

import numpy as np

# Raise it if a channel or pixel changes its meaning. Features are only ever added: a bundle names those it takes.
ENCODER_VERSION = 1
KINDS = ("snv", "indel")  # replacements of unequal length count as indels


@dataclass(frozen=True)
class Feature:
    name: str
    group: str  # SNooPer's five (quality, depth, position, strand, other), orientation, haplotype, context
    meaning: str


FEATURES = (
    Feature("alt_bq", "quality", "Mean base quality of the allele"),
    Feature("ref_bq", "quality", "Mean base quality of the other fragments"),
    Feature("bq_z", "quality", "Base quality of the allele against the others, as a z-score"),
    Feature("alt_low_bq", "quality", "Share of the allele's bases under quality 15"),
    Feature("alt_flank_bq", "quality", "Mean of the lowest quality within 3 bases of the allele"),
    Feature("flank_bq_z", "quality", "The same against the other fragments, as a z-score"),
    Feature("error_lod", "quality", "Asinh of the log10 odds of the allele over errors at the stated qualities"),
    Feature("alt_mq", "quality", "Mean mapping quality of the allele's reads"),
    Feature("mq", "quality", "Root mean square mapping quality of all fragments"),
    Feature("mq_rank_sum", "quality", "Rank-sum z-score of mapping quality, allele against the others"),
    Feature("low_mq", "quality", "Share of reads left out for their mapping quality"),
    Feature("log_depth", "depth", "Natural log of the depth"),
    Feature("log_alt", "depth", "Natural log of the fragments with the allele"),
    Feature("fraction", "depth", "Allele fraction"),
    Feature("rival", "depth", "Share of fragments with a third allele here"),
    Feature("rival_ratio", "depth", "Third alleles of the same kind, over these plus the allele"),
    Feature("end_distance", "position", "Mean distance of the allele from a read end, capped at 100"),
    Feature("end_z", "position", "That distance against the other fragments', as a z-score"),
    Feature("near_end", "position", "Share of the allele's reads in which it is near an end"),
    Feature("ref_near_end", "position", "The same share for the other fragments"),
    Feature("cycle", "position", "Mean place of the allele in sequencing order, from 0 to 1"),
    Feature("start_variety", "position", "Distinct starts among the allele's reads, over those expected"),
    Feature("strand_shift", "strand", "Forward share of the allele less the others', on the pyrimidine strand"),
    Feature("strand_phred", "strand", "Fisher's exact test of strand by allele, Phred-scaled"),
    Feature("weak_strand", "strand", "Allele fraction on the strand that shows it least, over the whole"),
    Feature("pair_shift", "orientation", "F1R2 share of the allele less the others', on the pyrimidine strand"),
    Feature("pair_phred", "orientation", "Fisher's exact test of pair orientation by allele, Phred-scaled"),
    Feature("alt_noise", "other", "Other differences per 100 bases on the allele's reads"),
    Feature("noise_z", "other", "Those differences against the other fragments', as a z-score"),
    Feature("local_noise", "other", "Differences per base within 16 bases, in all reads"),
    Feature("alt_neighbours", "other", "Other differences within 16 bases, per read of the allele"),
    Feature("alt_clipped", "other", "Share of the allele's reads that are soft-clipped"),
    Feature("ref_clipped", "other", "The same share for the other fragments"),
    Feature("improper", "other", "Share of improper pairs and split reads, allele less the others"),
    Feature("disputed", "other", "Fragments whose mates disagree, over these plus the allele's"),
    Feature("confirmed", "other", "Share of the allele's fragments in which both mates show it"),
    Feature("realigned", "other", "Share of the allele's reads that a nearby indel explains better"),
    Feature("from_clips", "other", "Share of the allele's fragments that were found in soft clips"),
    Feature("phased", "haplotype", "Share of fragments with a haplotype"),
    Feature("stray", "haplotype", "Allele fraction on the haplotype that shows it least, over the whole"),
    Feature("haplotype_phred", "haplotype", "Fisher's exact test of haplotype by allele, Phred-scaled"),
    Feature("length", "context", "Bases gained, or lost if negative"),
    Feature("repeat_unit", "context", "Length of the unit that an indel adds or removes"),
    Feature("repeat_copies", "context", "Copies of that unit in the reference"),
    Feature("homopolymer", "context", "Longest run of one base that the allele touches or makes"),
    Feature("entropy", "context", "Entropy of the 5-mers in the flanking 32 bases, from 0 to 1"),
    Feature("gc", "context", "GC share of the flanking 32 bases"),
    Feature("substitution", "context", "C>A, C>G, C>T, T>A, T>C, T>G as 0 to 5; 6 to 9 for an indel's base"),
    Feature("base_before", "context", "The 5' neighbour on the pyrimidine strand, A, C, G, T as 0 to 3"),
    Feature("base_after", "context", "The 3' neighbour, likewise"),
    Feature("farthest", "position", "Greatest distance of the allele from its read's nearer end, capped at 40"),
    Feature("exclusive", "other", "Substitutions within 400 bases that the allele's reads share and the others lack"),
    Feature("minor_alleles", "other", "Other substitutions within 100 bases on 4% to 30% of the fragments"),
    Feature("low_mq_nearby", "quality", "Share of reads left out for their mapping quality, within 300 bases"),
    Feature("copy_identity", "context", "Best identity of the flanking 32 bases to a copy within 300 bases"),
    Feature("allele_in_copy", "context", "The same among copies that have the allele's base"),
    Feature("repeat_nearby", "context", "Most copies of a unit of up to 4 bases that come within 8 bases"),
    Feature("alt_gapped", "other", "Share of the allele's reads with a clip or another long indel within 400 bases"),
    Feature("ref_gapped", "other", "The same share for the other fragments"),
)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
N_FEATURES = len(FEATURES)
FEATURE_ROW = np.dtype([(name, "f4") for name in FEATURE_NAMES])  # a row of the float32 matrix, by name

# The pileup tensor is uint8, (PILEUP_WIDTH, PILEUP_CHANNELS), centred on the first changed base. Every
# channel is a share or a mean on a fixed scale, so nothing in it grows with depth.
FLANK = 16
PILEUP_WIDTH = 2 * FLANK + 1
PILEUP_CHANNELS = 32

# A read image is uint8, (rows, columns, IMAGE_CHANNELS): the tumor's columns, then the normal's.
# Channels: base, base quality, mapping quality, strand, reference.
IMAGE_CHANNELS = 5


@dataclass(frozen=True)
class ImageShapes:
    """Rows and columns of the read images."""

    snv: tuple[int, int] = (48, 38)
    indel: tuple[int, int] = (48, 56)


PAPER_IMAGES = ImageShapes(snv=(100, 70), indel=(140, 150))
