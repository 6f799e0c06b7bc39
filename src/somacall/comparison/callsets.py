"""One side of a comparison: any caller's VCF, or a table, with the few columns that matter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.spill import Spill, pack
from somacall.formats.vcf import ALLELE, numbers, read_blocks, read_header

# What stands in for a missing QUAL: the scores of Mutect2, Strelka2, Strelka, SomaticSniper and VarScan.
_SCORES = ("TLOD", "SomaticEVS", "QSS_NT", "QSI_NT", "SSC")
_FRACTIONS = ("AF", "VAF", "VF", "FA")
_FORMATS = ("GT", "DP", "AD", "RD", "DP4", "TAR", "TIR", "AU", "CU", "GU", "TU", *_FRACTIONS)
_INFO_FRACTIONS = ("VAF", "TVAF", "AF")
NO_GENOTYPE = -1


@dataclass(frozen=True)
class Callset:
    """`alleles` has a row per ALT: chrom, pos, ref, alt, record, plain, passed, score, fraction, depth, and
    `copies` in the sample's genotype (NO_GENOTYPE if it has none)."""

    source: str
    alleles: pd.DataFrame
    lengths: dict[str, int] = field(default_factory=dict)
    score_name: str = "QUAL"
    one_sample: bool = True  # False where the genotypes are those of one sample among several, by guess
    set_aside: Iterable[pd.DataFrame] = ()  # filtered alleles that wait on disk, numbered with the others

    @classmethod
    def of(cls, variants: pd.DataFrame, source: str = "variants") -> "Callset":
        """From chrom, pos, ref and alt. The other columns are optional; `qual` and `filter` are read too."""
        defaults = {
            "record": np.arange(len(variants)),
            "plain": True,
            "passed": _passed(variants["filter"]) if "filter" in variants else True,
            "copies": NO_GENOTYPE,
            "score": variants["qual"].to_numpy(float) if "qual" in variants else np.nan,
            "fraction": np.nan,
            "depth": np.nan,
        }
        alleles = variants.assign(**{name: value for name, value in defaults.items() if name not in variants})
        types = {"chrom": "str", "pos": "int64", "ref": "str", "alt": "str"}
        return cls(source, alleles[[*types, *defaults]].astype(types).reset_index(drop=True))

    @classmethod
    def read(
        cls, path: Path, sample: str | None = None, score: str | None = None, hold_filtered: bool = True
    ) -> "Callset":
        """`score` is QUAL or an INFO or FORMAT key; by default, the first usual one that the file has.

        Without `hold_filtered`, only enough filtered alleles are held to tell the file's contigs and assembly.
        """
        header = read_header(path)
        column = header.sample_column(sample)
        keys = ["QUAL", *_SCORES] if score is None else [score]
        parts: list[pd.DataFrame] = []
        found, set_aside, count = None, Spill(), 0
        for block in read_blocks(header):  # a block at a time, as the text of a genome's fields is large
            keys = [found] if found else keys
            rows = block.alleles((*keys, *_INFO_FRACTIONS, "AN"), (*keys, *_FORMATS), column)
            name, scores = _scores(rows, keys)
            found = found or name
            rows = rows.assign(score=scores, fraction=_fraction(rows), copies=_copies(rows))
            rows = cls.of(rows.assign(depth=numbers(rows["format_DP"]))).alleles
            rows.index, count = rows.index + count, count + len(rows)
            if parts and not hold_filtered:
                held = rows["passed"] | ~rows["chrom"].duplicated()
                set_aside.append(pack(rows[~held]))
                rows = rows[held]
            parts.append(rows)
        if parts and score and not found:
            raise InputError(path, f"no record has a number under {score}", "Name QUAL or an INFO or FORMAT key")
        alleles = pd.concat(parts or [cls.of(pd.DataFrame(columns=ALLELE)).alleles])
        one_sample = sample is not None or len(header.samples) == 1
        return cls(str(path), alleles, header.lengths, found or "QUAL", one_sample, set_aside)


def _scores(rows: pd.DataFrame, keys: list[str]) -> tuple[str | None, NDArray[np.float64]]:
    """The first of `keys` that holds numbers, and those."""
    for key in keys:
        for column in ["qual"] if key == "QUAL" else [f"info_{key}", f"format_{key}"]:
            values = rows[column].to_numpy() if key == "QUAL" else _per_alt(rows, column)
            if np.isfinite(values).any():
                return key, np.clip(values, -1e300, 1e300)
    return None, np.full(len(rows), np.nan)


def _fraction(rows: pd.DataFrame) -> NDArray[np.float64]:
    fraction = np.full(len(rows), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        for stated in _stated_fractions(rows):
            fraction = np.where(np.isnan(fraction) & (stated >= 0) & (stated <= 1), stated, fraction)
            if not np.isnan(fraction).any():
                break
    return fraction


def _passed(filters: pd.Series) -> NDArray[np.bool_]:
    # Truth sets grade their records beside PASS, as in SEQC2's "HighConf;PASS".
    return filters.astype("str").str.contains(r"^\.?$|(?:^|;)PASS(?:;|$)", case=False).to_numpy(bool)


def _per_alt(rows: pd.DataFrame, column: str) -> NDArray[np.float64]:
    if rows[column].isna().all():
        return np.full(len(rows), np.nan)
    own = numbers(rows[column], rows["allele"] - 1)
    return np.where(np.isnan(own), numbers(rows[column]), own)


def _copies(rows: pd.DataFrame) -> NDArray[np.int64]:
    """How often the genotype names each allele. A haploid call is homozygous, as in vcfeval."""
    codes, genotypes = pd.factorize(rows["format_GT"].fillna(".") + ":" + rows["allele"].astype("str"))
    copies = []
    for text in genotypes:
        genotype, allele = text.replace("|", "/").strip("/").split(":")
        called = genotype.split("/")
        count = min(called.count(allele) * (2 if len(called) == 1 else 1), 2)
        copies.append(count if any(part.isdigit() for part in called) else NO_GENOTYPE)
    return np.array(copies, np.int64)[codes]


def _stated_fractions(rows: pd.DataFrame) -> Iterator[NDArray[np.float64]]:
    """Each caller's way to state the allele fraction, the most direct first."""

    def count(key: str, index: object = 0) -> NDArray[np.float64]:
        return numbers(rows[f"format_{key}"], np.asarray(index))

    def has(key: str) -> bool:
        return bool(rows[f"format_{key}"].notna().any())

    yield from (_per_alt(rows, f"format_{key}") for key in _FRACTIONS)
    if has("AD"):
        each = [np.nan_to_num(count("AD", allele)) for allele in range(rows["allele"].max() + 1)]
        yield count("AD", rows["allele"]) / np.sum(each, axis=0)
        yield count("AD") / (count("AD") + count("RD"))  # VarScan
    if has("TIR"):  # Strelka's indels
        yield count("TIR") / (count("TIR") + count("TAR"))
    if has("AU"):  # Strelka's SNVs
        bases = [count(f"{base}U") for base in "ACGT"]
        yield np.select([rows["alt"] == base for base in "ACGT"], bases, np.nan) / np.sum(bases, axis=0)
    if has("DP4"):  # SomaticSniper
        strands = [count("DP4", index) for index in range(4)]
        yield (strands[2] + strands[3]) / np.sum(strands, axis=0)
    # Beside AN, INFO/AF is a share of chromosomes and not of reads.
    yield from (
        np.where(rows["info_AN"].isna() | (key != "AF"), _per_alt(rows, f"info_{key}"), np.nan)
        for key in _INFO_FRACTIONS
    )
