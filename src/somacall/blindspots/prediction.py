"""`blindspots predict`: each listed variant's chance of detection, and the genes with many low ones."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from somacall.blindspots.context import Context
from somacall.blindspots.genes import GENE_KEYS, genes_by_info, genes_by_place, per_gene
from somacall.blindspots.model import ContextModel
from somacall.comparison.agreement import on_reference
from somacall.comparison.callsets import Callset
from somacall.errors import InputError
from somacall.formats.outputs import staged
from somacall.formats.tsv import write_tsv
from somacall.formats.vcf import ALLELE, VcfTable, read_vcf


@dataclass(frozen=True)
class PredictSettings:
    cutoff: float = 0.9  # StratoMod's: below it a variant is likely to be missed
    pathogenic: bool = False  # keep only what ClinVar calls pathogenic or likely pathogenic
    genes: Path | None = None  # a BED whose fourth column names the gene


def predict(model: ContextModel, context: Context, vcf: Path, settings: PredictSettings, outdir: Path) -> pd.DataFrame:
    """Write predictions.tsv and genes.tsv; return the former."""
    listed = read_vcf(vcf, (*GENE_KEYS, "CLNSIG"))
    rows = listed.records[_pathogenic(listed)] if settings.pathogenic else listed.records
    calls = Callset.read(vcf) if model.uses_reads else Callset.of(listed.records, str(vcf))
    variants = on_reference(replace(calls, lengths=listed.lengths), context.reference).alleles.loc[rows.index]
    usable = variants[variants["plain"] & variants["chrom"].isin(context.reference.lengths)]
    genes = genes_by_place(settings.genes, rows) if settings.genes else genes_by_info(listed).loc[rows.index]
    written = rows[ALLELE].assign(pos=rows["pos"] + 1)
    tables = []
    for name, table in zip(model.pipelines, model.chances(context, usable), strict=True):
        table.insert(1, "gene", genes)
        tables.append(written.join(table).assign(gene=genes))
        if len(model.pipelines) > 1:
            tables[-1].insert(len(ALLELE) + 1, "query", name)
    if unknown := int(tables[0][model.metric].isna().sum()):
        reasons = "are not plain bases, lie outside the reference or are of a type that the model never saw"
        logging.getLogger(__name__).warning("%s: %d alleles %s; they get no prediction.", vcf, unknown, reasons)
    predictions = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    with staged(outdir) as stage:
        write_tsv(stage / "predictions.tsv", predictions, "%.5g")
        write_tsv(stage / "genes.tsv", per_gene(predictions, model.metric, settings.cutoff), "%.5g")
    return predictions


def _pathogenic(vcf: VcfTable) -> pd.Series:
    significance = vcf.records["info_CLNSIG"]
    if significance.isna().all():
        raise InputError(vcf.path, "it has no CLNSIG field", "Leave out --pathogenic, or give ClinVar's VCF")
    return significance.str.contains(r"(?:^|[/|,])(?:likely_)?pathogenic(?:$|[/|,])", case=False)
