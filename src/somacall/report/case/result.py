"""A sample's result files, and the headline that the page, the report and the command line share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from somacall.report.found import Output

PAGE = "case.html"
TOO_OLD = "an earlier release wrote this result"
_IMPACTS = ("HIGH", "MODERATE", "LOW", "MODIFIER")
_NAMES = (
    "gene",
    "transcript",
    "consequence",
    "impact",
    "exon",
    "hgvs_c",
    "hgvs_p",
    "protein_change",
    "driver",
    "state",
)
_NUMBERS = ("pos", "qual", "vaf", "alt_count", "depth", "normal_alt_count", "normal_depth", "p_somatic")


def gene_of(hotspot_names: pd.Series) -> pd.Series:
    """A hotspot's name begins with its gene, as in KRAS G12C."""
    return hotspot_names.str.extract(r"(\S+)", expand=False)


def listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


@dataclass(frozen=True)
class Result:
    output: Output

    @property
    def summary(self) -> dict[str, Any]:
        return self.output.content

    def file(self, suffix: str) -> str:
        return self.output.beside(suffix).name

    def has(self, suffix: str) -> bool:
        return self.output.beside(suffix).is_file()

    @cached_property
    def hotspots(self) -> pd.DataFrame:
        return self.output.table("hotspots.tsv")

    @cached_property
    def genes(self) -> pd.DataFrame:
        return self.output.table("genes.tsv")

    @cached_property
    def driver_genes(self) -> set[str]:
        """Those with a hotspot. They come first wherever a list may be cut."""
        return set(gene_of(self.hotspots["name"])) if len(self.hotspots) else set()

    @cached_property
    def variants(self) -> pd.DataFrame:
        """The PASS records: drivers, then genes with a hotspot, then by impact and VAF.

        Without variants.tsv only the called hotspots are known.
        """
        table = self.output.table("variants.tsv")
        if not self.has("variants.tsv") and len(self.hotspots):
            called = self.hotspots[self.hotspots["status"] == "called"]
            table = called.assign(driver=called["name"], vaf=called["alt_count"] / called["depth"])
        text = dict.fromkeys(("chrom", "ref", "alt", *_NAMES), "")
        table = table.reindex(columns=[*text, *_NUMBERS]).astype(dict.fromkeys(text, "str")).fillna(text)
        keys = {
            "no_driver": table["driver"] == "",
            "other_gene": ~table["gene"].isin(self.driver_genes),
            "impact": table["impact"].map({impact: rank for rank, impact in enumerate(_IMPACTS)}),
            "rarity": -table["vaf"],
        }
        return table.loc[pd.DataFrame(keys).sort_values(list(keys)).index]

    @property
    def annotated(self) -> bool:
        return bool(self.summary.get("annotation"))

    @cached_property
    def drivers(self) -> pd.DataFrame:
        return self.variants[self.variants["driver"] != ""]

    @cached_property
    def others(self) -> pd.DataFrame:
        """The other variants that change a protein or its splicing; all others if there is no annotation."""
        table = self.variants[self.variants["driver"] == ""]
        return table[table["impact"].isin(_IMPACTS[:2])] if self.annotated else table

    def driver_names(self) -> list[str]:
        return list(dict.fromkeys(self.drivers["driver"]))

    def copy_number_gap(self) -> str | None:
        """Why no gene has a copy number, if none has."""
        if not (account := self.summary.get("copy_number")):
            return TOO_OLD
        if not self.has("genes.tsv"):
            return f"{self.file('genes.tsv')} is missing"
        known = (self.genes["copy_number_status"] != "unknown").any()
        return None if known else account["note"] or "no gene's depth is certain enough"

    def listed_genes(self, genes: Iterable[str], most: int, notes: Mapping[str, str] | None = None) -> str:
        ordered = sorted(genes, key=lambda gene: gene not in self.driver_genes)
        return listed([f"{gene} ({notes[gene]})" if notes and notes.get(gene) else gene for gene in ordered], most)

    def changed_genes(self, status: str, most: int) -> str:
        """The `amplified` or the `deleted` genes."""
        if found := (self.summary.get("copy_number") or {}).get(status):
            own = self.genes.reindex(columns=["gene", "copy_number_status", "note"]).dropna()
            notes = own[own["copy_number_status"] == status].set_index("gene")["note"].to_dict()
            return self.listed_genes(found, most, notes)
        # Where only amplifications stand out from capture bias, nothing is known of deletions.
        if self.copy_number_gap() or self.genes["copy_number_status"].isin(["unknown", "amplified"]).all():
            return "not assessed"
        unknown = int((self.genes["copy_number_status"] == "unknown").sum())
        return "none found" + f" ({unknown:,} of {len(self.genes):,} genes unknown)" * bool(unknown)

    @property
    def msi(self) -> dict[str, Any]:
        return self.summary.get("msi") or {"state": None, "score": None, "sites": None, "note": TOO_OLD}

    def headline(self, most: int) -> dict[str, Any]:
        """Each list names at most so many. What was not assessed never reads as absent."""
        none = "none called" if len(self.hotspots) else "none is listed for this reference"
        if self.summary["result"] == "not_assessed" or not self.has("hotspots.tsv"):
            none = "not assessed"
        return {
            "drivers": listed(self.driver_names(), most) or none,
            "coding_tmb": self.summary.get("coding_tmb"),
            "msi": self.msi["state"] or "not assessed",
            "amplified": self.changed_genes("amplified", most),
            "deleted": self.changed_genes("deleted", most),
        }
