"""Naming the variants of any caller's VCF."""

import logging
from pathlib import Path

import numpy as np

from somacall.annotation.genes import Genes
from somacall.annotation.variants import name_variants, write_variants
from somacall.comparison.callsets import Callset
from somacall.formats.assembly import agrees_with_fasta, check_assembly
from somacall.formats.vcf import read_header


def annotate_vcf(vcf: Path, sample: str | None, genes: Genes, path: Path) -> tuple[int, int]:
    """Write a row for each PASS allele, as the VCF spells it. Gives their number, and that of the filtered ones."""
    reference, callset = genes.reference, Callset.read(vcf, sample, hold_filtered=False)
    alleles = callset.alleles[callset.alleles["alt"] != "."]
    contigs = check_assembly(vcf, reference, callset.lengths, alleles, read_header(vcf).assembly)
    passed = alleles[alleles["passed"]]
    placed = passed.assign(chrom=passed["chrom"].map(contigs)).dropna(subset="chrom")
    placed = placed[placed["plain"] & agrees_with_fasta(placed, reference)]
    if len(placed) < len(passed):
        first = passed.drop(placed.index).iloc[0]
        logging.getLogger(__name__).warning(
            "%s: %d alleles, such as at %s:%d, are symbolic or do not match the FASTA, so they are not named.",
            vcf, len(passed) - len(placed), first["chrom"], first["pos"] + 1,
        )  # fmt: skip
    measures = {"vaf": np.round(passed["fraction"], 4), "depth": passed["depth"].round().astype("Int64")}
    write_variants(path, passed.join(name_variants(placed, genes)).assign(**measures), list(measures))
    return len(passed), len(alleles) - len(passed) + sum(map(len, callset.set_aside))
