"""Drawing variants on a reference, and reading them from a VCF."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.alleles import normalize
from somacall.formats.assembly import check_assembly
from somacall.formats.intervals import Intervals, inside
from somacall.formats.kinds import kinds_of
from somacall.formats.reference import Reference
from somacall.formats.vcf import read_vcf
from somacall.simulation.genome import covered, windows
from somacall.simulation.records import Indexes
from somacall.simulation.repeats import BASES, CODE, Bases, N, find_repeats
from somacall.simulation.settings import Mutations

Allele = tuple[int, str, str]
_LETTERS = np.array(list("ACGT"))


def draw_fractions(bounds: tuple[float, float], count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    return np.exp(rng.uniform(np.log(min(bounds)), np.log(max(bounds)), count))


def no_variants() -> pd.DataFrame:
    return pd.DataFrame({"chrom": [""], "pos": [0], "ref": [""], "alt": [""], "end": [0]})[:0]


def _snvs(bases: Bases, allowed: Indexes, count: int, spectrum: NDArray, rng: np.random.Generator) -> list[Allele]:
    if len(allowed) > 100 * count + 20_000:  # a sample holds enough of every context
        allowed = rng.choice(allowed, 100 * count + 20_000)
    before, base, after = (CODE[bases[allowed + step]] for step in (-1, 0, 1))
    purine = base % 2 == 0
    context = np.where(purine, 63 - 16 * after - 4 * base - before, 16 * before + 4 * base + after).astype(np.uint8)
    sizes = np.bincount(context, minlength=64)
    weights = (spectrum.reshape(64, 4) * (sizes > 0)[:, None]).ravel()
    if not weights.any():
        return []
    wanted, alt = np.divmod(rng.choice(256, count, p=weights / weights.sum()), 4)
    rows = np.argsort(context, kind="stable")[sizes.cumsum()[wanted] - 1 - rng.integers(sizes[wanted])]
    alt = np.where(purine[rows], 3 - alt, alt)
    return list(zip(allowed[rows].tolist(), _LETTERS[base[rows]].tolist(), _LETTERS[alt].tolist(), strict=True))


def _gap(text: str, pos: int, size: int, inserted: str | None) -> Allele:
    """Insert before `pos`, or delete `size` bases from there."""
    anchor = text[pos - 1]
    return (pos - 1, anchor, anchor + inserted) if inserted else (pos - 1, text[pos - 1 : pos + size], anchor)


def _repeat_indels(text: str, repeats: Indexes, count: int, longest: int, rng: np.random.Generator) -> list[Allele]:
    weights = np.minimum(repeats[:, 2], 20) ** 3.0
    found = []
    for start, unit, length in repeats[rng.choice(len(repeats), count, p=weights / weights.sum())].tolist():
        units = max(1, min(int(rng.geometric(0.85 if length < 12 else 0.55)), length // unit - 1, longest // unit))
        inserted = text[start : start + unit] * units if rng.random() < 0.45 else None
        found.append(_gap(text, start, unit * units, inserted))
    return found


def _other_indel(text: str, pos: int, longest: int, rng: np.random.Generator) -> Allele:
    size = min(int(rng.geometric(0.5)) if rng.random() < 0.7 else int((longest + 1) ** rng.random()), longest)
    novel = rng.choice(BASES, size).tobytes().decode()
    return _gap(text, pos, size, (None, None, None, novel, text[pos : pos + size])[rng.integers(5)])


def _doublet(text: str, pos: int, rng: np.random.Generator) -> Allele:
    ref = text[pos : pos + 2]
    return (pos, ref, "TT" if ref == "CC" else "".join("ACGT".replace(base, "")[rng.integers(3)] for base in ref))


def _draw_alleles(
    bases: Bases, allowed: Indexes, repeats: Indexes, count: int, kinds: Mutations, spectrum: NDArray,
    rng: np.random.Generator,
) -> list[Allele]:  # fmt: skip
    text = bases.tobytes().decode()
    nearest = allowed[np.searchsorted(allowed, repeats[:, 0]).clip(max=len(allowed) - 1)]
    repeats = repeats[(nearest == repeats[:, 0]) & (repeats[:, 1] <= kinds.max_length)]
    in_repeats = kinds.indel_share * kinds.repeat_share * (len(repeats) > 0)
    shares = [in_repeats, kinds.indel_share - in_repeats, kinds.doublet_share, kinds.duplication_share]
    slips, indels, doublets, duplications, snvs = rng.multinomial(count, [*shares, 0])
    found = _snvs(bases, allowed, snvs, spectrum, rng)
    found += _repeat_indels(text, repeats, slips, kinds.max_length, rng) if slips else []
    found += [_other_indel(text, pos, kinds.max_length, rng) for pos in rng.choice(allowed, indels).tolist()]
    found += [_doublet(text, pos, rng) for pos in rng.choice(allowed, doublets).tolist()]
    sizes = rng.integers(min(15, kinds.max_length), kinds.max_length + 1, duplications)
    for pos, size in zip(rng.choice(allowed, duplications).tolist(), sizes.tolist(), strict=True):
        found.append(_gap(text, pos, size, text[pos : pos + size]))
    return found


def draw_variants(
    reference: Reference, where: Intervals, kinds: Mutations, spectrum: NDArray, rng: np.random.Generator
) -> pd.DataFrame:
    """Sorted, left-aligned variants that may overlap. `end` lies past the allele and any repeat that it opens."""
    tables = [no_variants()]
    flank = kinds.max_length + 200
    for contig, start, end in windows(where) if kinds.per_mb else ():
        origin = start - flank
        bases = reference.array(contig, origin, end + flank)
        allowed = flank + np.flatnonzero(covered(where.spans[contig], start, end) & (bases[flank:-flank] != N))
        count = rng.poisson(len(allowed) * kinds.per_mb / 1e6)
        repeats = find_repeats(bases)
        if not count or not (alleles := _draw_alleles(bases, allowed, repeats, count, kinds, spectrum, rng)):
            continue
        table = pd.DataFrame(alleles, columns=["pos", "ref", "alt"])
        table = table[~(table["ref"] + table["alt"]).str.contains("N")]
        table = normalize(table.assign(chrom=contig, pos=table["pos"] + origin), reference)
        reach = np.arange(len(bases) + 1)
        reach[repeats[:, 0]] += repeats[:, 2]
        opened = np.maximum.accumulate(reach)[(table["pos"] + 1 - origin).clip(0)] + origin
        is_gap = kinds_of(table)["indel"]
        table["end"] = np.maximum(table["pos"] + table["ref"].str.len(), opened * is_gap)
        tables.append(table[inside(where.spans[contig], table["pos"])])
    return by_position(pd.concat(tables), reference)


def by_position(variants: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    contig = pd.Index(reference.lengths).get_indexer(variants["chrom"])
    return variants.iloc[np.lexsort((variants["pos"], contig))].reset_index(drop=True)


def footprints(variants: pd.DataFrame) -> Intervals:
    return Intervals.of(variants["chrom"], variants["pos"], variants["end"])


def clear_of(variants: pd.DataFrame, taken: Intervals) -> NDArray[np.bool_]:
    """Which variants, with any repeat that they open, neither overlap nor adjoin `taken`."""
    clear = np.ones(len(variants), bool)
    for contig, spans in taken.spans.items():
        rows = np.flatnonzero(variants["chrom"] == contig)
        begun = np.searchsorted(spans[:, 0], variants["end"].iloc[rows], side="right")
        clear[rows] = begun == np.searchsorted(spans[:, 1], variants["pos"].iloc[rows])
    return clear


def apart(variants: pd.DataFrame, taken: Intervals | None = None) -> pd.DataFrame:
    """The sorted variants less those that touch `taken` or an earlier one."""
    reach = variants.groupby("chrom")["end"].cummax().groupby(variants["chrom"]).shift(fill_value=-1)
    free = (variants["pos"] > reach).to_numpy() & (clear_of(variants, taken) if taken else True)
    return variants[free].reset_index(drop=True)


def read_variants(path: Path, reference: Reference, where: Intervals, sample: str | None = None) -> pd.DataFrame:
    """A VCF's passing alleles in `where`, left-aligned, with `end`, `copies` (of two) and `first`.

    `first` is 1 or 0 where a phased genotype puts the allele on the first haplotype or not, and else NaN.
    An allele without a genotype counts as heterozygous.
    """
    vcf = read_vcf(path, info=["AF"], formats=["GT", "AF"], sample=sample)
    rows = vcf.records[vcf.records["plain"] & vcf.records["filter"].isin(["PASS", "."])]
    rows = rows.assign(chrom=rows["chrom"].map(check_assembly(path, reference, vcf.lengths, rows))).dropna(
        subset="chrom"
    )
    rows = rows[where.contains(rows["chrom"], rows["pos"])]
    genotype = rows["format_GT"].fillna("0/1").astype("str")
    calls = genotype.str.extract(r"^[|/]?([^|/]*)[|/]?([^|/]*)")
    first = calls[0] == rows["allele"].astype("str")
    second = first.where(calls[1] == "", calls[1] == rows["allele"].astype("str"))
    rows = rows.assign(
        copies=first.astype(int) + second, first=first.astype(float).where(genotype.str.contains("|", regex=False))
    )
    rows = normalize(rows[rows["copies"] > 0], reference)
    return by_position(rows.assign(end=rows["pos"] + rows["ref"].str.len()), reference)
