"""Is a file of variants on the reference's assembly?"""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.formats.contigs import assembly_of, match_names, plain_name
from somacall.formats.reference import Reference

_SAMPLE = 2000
# Three in four REF bases of another assembly differ; lifted files and masked FASTAs disagree in a few.
_MISMATCH_LIMIT = 0.25
_REMEDY = "Use files made for one and the same assembly"


def check_lengths(source: object, lengths: Mapping[str, int], other: object, other_lengths: Mapping[str, int]) -> bool:
    """Refuse contigs whose lengths differ. Returns whether any were compared."""
    # hg19 and GRCh37 share every chromosome but the mitochondrion.
    names = {a: b for a, b in match_names(lengths, other_lengths).items() if plain_name(a) != "MT"}
    for name, other_name in names.items():
        if lengths[name] != other_lengths[other_name]:
            sizes = f"{name} has {lengths[name]} bases here and {other_lengths[other_name]} in {other}"
            raise InputError(source, f"it is on another assembly: {sizes}", _REMEDY)
    return bool(names)


def check_names(source: object, assembly: str | None, other: object, other_assembly: str | None) -> bool:
    """Refuse assemblies that are known to differ. Returns whether both were known."""
    if assembly and other_assembly and assembly != other_assembly:
        raise InputError(source, f"its assembly is {assembly}, but that of {other} is {other_assembly}", _REMEDY)
    return bool(assembly and other_assembly)


def check_bases(source: object, other: object, pairs: list[tuple[str, str, str]]) -> bool:
    """Refuse if many (place, REF here, REF there) differ. Returns whether any could be compared."""
    pairs = [pair for pair in pairs if "N" not in pair[2]]
    wrong = [pair for pair in pairs if pair[1] != pair[2]]
    if len(wrong) > _MISMATCH_LIMIT * len(pairs):
        place, here, there = wrong[0]
        counts = f"{len(wrong)} of {len(pairs)} REF alleles checked differ from {other}"
        example = f"{place} is {here[:20]} here and {there[:20] or 'past the end'} there"
        raise InputError(source, f"it seems to be on another assembly: {counts} ({example})", _REMEDY)
    return bool(pairs)


def agrees_with_fasta(variants: pd.DataFrame, reference: Reference) -> np.ndarray:
    """Whether REF is what the FASTA has, as far as the FASTA has more than N."""
    agrees = np.ones(len(variants), bool)
    for row, (chrom, pos, ref) in enumerate(variants[["chrom", "pos", "ref"]].itertuples(index=False)):
        bases = reference.fetch(chrom, pos, pos + len(ref)).decode()
        agrees[row] = all(theirs in (ours, "N") for ours, theirs in zip(ref, bases, strict=True))
    return agrees


def check_assembly(
    source: object, reference: Reference, lengths: Mapping[str, int], variants: pd.DataFrame, stated: str | None = None
) -> dict[str, str]:
    """Refuse another assembly, and map the contigs of `variants` to the reference's spelling.

    `lengths` and the `stated` assembly are the file's own claims. A sample of `variants` is compared with the
    FASTA; what the file states counts only where no base can be.
    """
    confirmed = check_lengths(source, lengths, reference.path, reference.lengths)
    contigs = list(variants["chrom"].unique())
    names = match_names(contigs, reference.lengths)
    nuclear = [name for name in names if plain_name(name) != "MT"]
    shared = variants.loc[variants["chrom"].isin(nuclear), ["chrom", "pos", "ref"]]
    pairs = []
    for chrom, pos, ref in shared.iloc[:: len(shared) // _SAMPLE + 1].itertuples(index=False):
        if pos >= reference.lengths[names[chrom]]:
            pairs.append((f"{chrom}:{pos + 1}", ref or "listed", ""))
        elif ref and not ref.strip("ACGT"):
            pairs.append((f"{chrom}:{pos + 1}", ref, reference.fetch(names[chrom], pos, pos + len(ref)).decode()))
    if not (check_bases(source, reference.path, pairs) or confirmed):
        confirmed = check_names(source, assembly_of(dict(lengths)) or stated, reference.path, reference.assembly)
    if contigs and not names:
        cause = f"none of its contigs, such as {contigs[0]}, is in {reference.path}"
        if not confirmed:
            raise InputError(source, cause, _REMEDY)
        logging.getLogger(__name__).warning("%s: %s, so it lists nothing there.", source, cause)
    return names
