"""Which gene a listed variant is in, and the predictions summed up by gene."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.formats.contigs import match_names
from somacall.formats.intervals import read_bed, rows_by_contig
from somacall.formats.kinds import kinds_of
from somacall.formats.text import open_text
from somacall.formats.vcf import VcfTable

_PLAIN_KEYS = ("GENE", "Gene", "SYMBOL")
GENE_KEYS = ("GENEINFO", *_PLAIN_KEYS, "ANN", "CSQ")


def genes_by_info(vcf: VcfTable) -> pd.Series:
    """Genes, parted by |, from ClinVar's GENEINFO, a plain key, or SnpEff's or VEP's first annotation."""
    rows = vcf.records
    genes = rows["info_GENEINFO"].str.replace(r":\d+", "", regex=True)
    for key in _PLAIN_KEYS:
        genes = genes.fillna(rows[f"info_{key}"].str.replace(",", "|"))
    places = {"ANN": 3}
    for line in vcf.values("INFO"):
        if found := re.match(r"<ID=(ANN|CSQ),.*Format: ?(.*?)\bSYMBOL\b", line):
            places[found[1]] = found[2].count("|")
    for key, place in places.items():
        genes = genes.fillna(rows[f"info_{key}"].str.extract(rf"^(?:[^|]*\|){{{place}}}([^|,]+)", expand=False))
    return genes.fillna("").replace(".", "")


def genes_by_place(path: Path, rows: pd.DataFrame) -> pd.Series:
    """The genes of the intervals that hold each variant's first changed base.

    A BED's fourth column names the gene, alone or as `GENE=name;...`.
    """
    read_bed(path)  # for its checks
    with open_text(path) as file:
        lines = pd.Series(file.readlines(), dtype="str").str.replace('"', "").str.strip()
    bed = lines.str.extract(r"^([^#\s;,][^\s;,]*)[\s;,]+(\d+)[\s;,]+(\d+)[\s;,]+(?:\S*?\bGENE=)?([^\s;,]+)").dropna()
    if bed.empty:
        raise InputError(path, "its intervals have no names", "Put the gene in the fourth column")
    bed = bed.set_axis(["chrom", "start", "end", "gene"], axis=1).astype({"start": int, "end": int})
    place = rows["pos"].to_numpy() + kinds_of(rows)["indel"]
    groups = rows_by_contig(rows["chrom"], len(rows))
    if not (names := match_names(bed["chrom"].unique(), groups)) and len(rows):
        raise InputError(path, "none of its contigs has any of the variants", "Give the genes of this genome")
    hits = [pd.DataFrame({"row": rows.index[:0], "gene": bed["gene"].to_numpy()[:0]})]
    for contig, intervals in bed[bed["chrom"].isin(names)].groupby("chrom"):
        mine = groups[names[contig]][np.argsort(place[groups[names[contig]]])]
        first, last = (np.searchsorted(place[mine], intervals[edge]) for edge in ("start", "end"))
        inside = np.repeat(last - np.cumsum(last - first), last - first) + np.arange(np.sum(last - first))
        hits.append(
            pd.DataFrame({"row": rows.index[mine[inside]], "gene": intervals["gene"].to_numpy().repeat(last - first)})
        )
    pairs = pd.concat(hits).drop_duplicates()
    return (
        (pairs["gene"].astype("str") + "|")
        .groupby(pairs["row"].to_numpy())
        .sum()
        .str[:-1]
        .reindex(rows.index, fill_value="")
    )


def per_gene(predictions: pd.DataFrame, metric: str, cutoff: float) -> pd.DataFrame:
    """A row per gene and query; `expected_missed` sums the chances of a miss."""
    keys = [name for name in ("gene", "query") if name in predictions]
    rows = predictions.loc[predictions["gene"] != "", [*keys, metric]]
    rows = rows.assign(gene=rows["gene"].str.split("|")).explode("gene")
    rows = rows.assign(low=rows[metric] < cutoff, miss=1 - rows[metric], unknown=rows[metric].isna())
    table = rows.groupby(keys, as_index=False).agg(
        variants=(metric, "size"),
        likely_missed=("low", "sum"),
        expected_missed=("miss", "sum"),
        **{f"mean_{metric}": (metric, "mean"), f"lowest_{metric}": (metric, "min")},
        not_predicted=("unknown", "sum"),
    )
    return table.sort_values(["likely_missed", "expected_missed"], ascending=False, kind="stable")
