"""The models' features, inputs and scores in plain words. Each phrase must make sense by itself, in any order."""

import math
from typing import Any

FEATURES = {
    "alt_bq": "Mean base quality of the allele",
    "ref_bq": "Mean base quality of the other molecules",
    "bq_z": "How far the allele's base quality lies above the other molecules' (z-score)",
    "alt_low_bq": "Share of the allele's bases under quality 15",
    "alt_flank_bq": "Lowest base quality within 3 bases of the allele, averaged over its reads",
    "flank_bq_z": "How far the base quality around the allele lies above the other molecules' (z-score)",
    "error_lod": "How much likelier a real allele is than errors at the stated qualities (log10 odds)",
    "alt_mq": "Mean mapping quality of the allele's reads",
    "mq": "Typical mapping quality of all molecules (root mean square)",
    "mq_rank_sum": "How far the allele's mapping quality lies above the other molecules' (z-score)",
    "low_mq": "Share of the reads here that were left out for their mapping quality",
    "log_depth": "Depth, in molecules",
    "log_alt": "Molecules with the allele",
    "fraction": "VAF",
    "rival": "Share of molecules with a third allele",
    "rival_ratio": "Share of third alleles, among the changes of this kind here",
    "end_distance": "Mean distance of the allele from a read's end, up to 100 bases",
    "end_z": "How much farther from a read's end the allele lies than the reference base (z-score)",
    "near_end": "Share of the allele's reads that have it near an end",
    "ref_near_end": "Share of the other reads that have the position near an end",
    "cycle": "How late in its reads the allele was sequenced, from 0 to 1",
    "start_variety": "Distinct starts of the allele's reads, as a share of those expected",
    "strand_shift": "How much more the allele leans to one strand than the other molecules do",
    "strand_phred": "Evidence of strand bias (Phred-scaled)",
    "weak_strand": "VAF on the strand that shows the allele least, as a share of the whole VAF",
    "pair_shift": "How much more the allele leans to one pair orientation than the other molecules do",
    "pair_phred": "Evidence of orientation bias, as FFPE and oxidation damage give (Phred-scaled)",
    "alt_noise": "Other differences per 100 bases on the allele's reads",
    "noise_z": "How much noisier the allele's reads are than the others (z-score)",
    "local_noise": "Differences per base within 16 bases, in all reads",
    "alt_neighbours": "Other differences within 16 bases, per read with the allele",
    "alt_clipped": "Share of the allele's reads that are soft-clipped",
    "ref_clipped": "Share of the other reads that are soft-clipped",
    "improper": "How much commoner improper pairs and split reads are with the allele than without",
    "disputed": "Share of molecules with the allele in which the other mate denies it",
    "confirmed": "Share of the allele's molecules in which both mates show it",
    "realigned": "Share of the allele's reads that a nearby indel explains better",
    "from_clips": "Share of the allele's molecules that were found in soft clips",
    "phased": "Share of molecules that were assigned to a haplotype",
    "stray": "VAF on the haplotype that shows the allele least, as a share of the whole VAF",
    "haplotype_phred": "Evidence that the allele keeps to one haplotype (Phred-scaled)",
    "length": "Bases gained, or lost if negative",
    "repeat_unit": "Length of the repeat unit that an indel adds or removes",
    "repeat_copies": "Copies of an indel's repeat unit in the reference",
    "homopolymer": "Longest run of one base that the allele touches or makes",
    "entropy": "Complexity of the 32 flanking bases, from 0 to 1",
    "gc": "GC share of the 32 flanking bases",
    "substitution": "Kind of change, on the strand with C or T",
    "base_before": "The base before, on the strand with C or T",
    "base_after": "The base after, on the strand with C or T",
    "farthest": "Farthest that any read has the allele from its nearer end, up to 40 bases",
    "exclusive": "Substitutions within 400 bases that only the allele's reads share, as a paralog's would",
    "minor_alleles": "Other substitutions within 100 bases that 4% to 30% of the molecules have",
    "low_mq_nearby": "Share of the reads within 300 bases that were left out for their mapping quality",
    "copy_identity": "Identity of the flanking bases to their closest copy within 300 bases",
    "allele_in_copy": "Identity of the flanking bases to the closest nearby copy that has the allele's base",
    "repeat_nearby": "Copies in the longest short tandem repeat within 8 bases",
    "alt_gapped": "Share of the allele's reads with a clip or a long indel within 400 bases",
    "ref_gapped": "Share of the other reads with a clip or a long indel within 400 bases",
}
_STRANDS = {"+": "forward", "-": "reverse"}
_BY_STRAND = {"depth": "Depth", "ins": "Insertions", "del": "Deletions", **{b: f"Mismatches to {b}" for b in "ACGT"}}
CHANNELS = {
    **{
        f"{name}{sign}": f"{words}, {side} strand"
        for name, words in _BY_STRAND.items()
        for sign, side in _STRANDS.items()
    },
    "deleted": "Deleted bases",
    "poor mismatch": "Mismatches of low base quality",
    "low MQ": "Reads of low mapping quality",
    "clip": "Soft clips",
    "mismatch with allele": "Mismatches on the allele's reads",
    "ins with allele": "Insertions on the allele's reads",
    "del with allele": "Deletions on the allele's reads",
    "allele reads": "Where the allele's reads reach",
    "allele quality": "Base quality of the allele's reads",
    "other quality": "Base quality of the other reads",
    **{f"ref {base}": f"{base} in the reference" for base in "ACGT"},
    **{f"alt {base}": f"{base} in the changed sequence" for base in "ACGT"},
}
SCORES = {
    "screen": "First look",
    "affirmative": "Case for the allele",
    "negational": "Case against it",
    "pileup": "Both cases weighed",
    "image": "Tumor beside normal",
}
FIELDS = {
    "PSOM": "Chance of being somatic",
    "CCF": "Tumor cells with it",
    "Undecided": "Undecided",
    "Verdict_Germline": "Looks germline",
    "Verdict_Somatic": "Looks somatic",
    "Verdict_SubclonalSomatic": "Looks subclonal",
    "HOTSPOT": "Known driver",
    "RESCUED": "Filters lifted",
    "PART_OF": "Part of",
    "GERMLINE_RESOURCE": "Known in the population",
    "POP_AF": "Population frequency",
    "PON": "Known in normals",
    "FISHER_P": "Tumor against normal (p)",
    "NEAR_GERMLINE": "At or beside a germline allele",
    "HAP": "By haplotype",
}
_CHANGES = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G", "loses C", "loses T", "gains C", "gains T")


def feature_row(name: str, value: float) -> dict[str, Any]:
    """A feature, with its value on the scale that its words speak of."""
    plain: Any = value
    if name in ("log_depth", "log_alt"):
        plain = round(math.exp(value))
    elif name == "error_lod":
        plain = math.sinh(value)
    elif name in ("substitution", "base_before", "base_after"):
        plain = (_CHANGES if name == "substitution" else "ACGT")[int(value)]
    return {"What": FEATURES[name], "Value": plain}
