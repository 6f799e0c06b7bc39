"""Several callers' VCFs of one sample as one table: a row for each allele, with every number that they state."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.comparison.agreement import on_same_contigs
from somacall.comparison.callsets import Callset
from somacall.formats.alleles import normalize, split_multibase
from somacall.formats.kinds import length_change
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, VcfHeader, numbers, read_header, read_vcf

_VALUES = 4  # read from a field that lists several, such as DP4


@dataclass(frozen=True)
class Union:
    """The three tables have the same rows, in the order of a VCF."""

    alleles: Callset
    passed: pd.DataFrame  # a column for each caller
    features: pd.DataFrame


def read_callers(vcfs: Mapping[str, Path], reference: Reference | None, sample: str | None) -> Union:
    """`sample` names the tumor in the files that have such a sample. In the others the header decides."""
    tables, first = {}, None
    lengths: dict[str, int] = {}
    for name, path in vcfs.items():
        header = read_header(path)
        tumor = sample if sample in header.samples else header.tumor
        calls = Callset.read(path, tumor)
        if len(calls.alleles):
            first, calls = on_same_contigs(first or calls, calls, reference)
            lengths = lengths or calls.lengths
        stated = calls.alleles[["passed", "score", "fraction", "depth"]].assign(listed=1)
        table = pd.concat([stated.astype(np.float32), _fields(header, tumor)], axis=1).add_prefix(f"{name}/")
        rows = split_multibase(normalize(calls.alleles[calls.alleles["plain"]], reference))
        rows = rows[rows["ref"] != rows["alt"]].sort_values("passed", ascending=False, kind="stable")
        rows = rows.drop_duplicates(ALLELE)
        tables[name] = table.loc[rows.index].set_axis(pd.MultiIndex.from_frame(rows[ALLELE]))
    features = pd.concat(tables.values(), axis=1).sort_index()
    alleles = features.index.to_frame(index=False)
    features = features.reset_index(drop=True)
    passed = pd.DataFrame({name: features[f"{name}/passed"] == 1 for name in vcfs})
    shared = {
        "callers": passed.sum(axis=1),
        "length": length_change(alleles),
        "neighbour_distance": _nearest(alleles),
    }
    union = replace(
        Callset.of(alleles, str(next(iter(vcfs.values())))), lengths=reference.lengths if reference else lengths
    )
    return Union(union, passed, pd.concat([features, pd.DataFrame(shared)], axis=1))


def _declared(header: VcfHeader, section: str, types: str) -> list[str]:
    found = (re.match(rf"<ID=([^,]+),.*?Type=(?:{types})", line) for line in header.values(section))
    return list(dict.fromkeys(match[1] for match in found if match))


def _fields(header: VcfHeader, tumor: str | None) -> pd.DataFrame:
    """The numbers and flags of INFO, the numbers of the tumor and of one other sample, and the filters."""
    info, flags = _declared(header, "INFO", "Integer|Float"), _declared(header, "INFO", "Flag")
    formats = _declared(header, "FORMAT", "Integer|Float")
    records = read_vcf(header.path, [*info, *flags], formats, tumor).records
    texts = {key: records[f"info_{key}"] for key in info} | {f"tumor {k}": records[f"format_{k}"] for k in formats}
    for normal in [name for name in header.samples if name != tumor][:1]:
        other = read_vcf(header.path, (), formats, normal).records
        texts |= {f"normal {key}": other[f"format_{key}"] for key in formats}
    columns = {f"{key}[{index}]": numbers(text, index) for key, text in texts.items() for index in range(_VALUES)}
    columns |= {key: records[f"info_{key}"].notna() for key in flags}
    filters = records["filter"].str.get_dummies(";").add_prefix("filter ")
    return pd.concat([pd.DataFrame(columns), filters], axis=1).dropna(axis=1, how="all").astype(np.float32)


def _nearest(alleles: pd.DataFrame) -> NDArray[np.float64]:
    places = alleles.groupby("chrom")["pos"]
    return np.fmin(places.diff(), -places.diff(-1)).to_numpy()
