"""The tables that pass along the chain. They share one index, a row per allele; what is unknown is null."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from somacall.store.schemas import IN_NORMAL


@dataclass(frozen=True)
class Schema:
    name: str
    columns: Mapping[str, str]  # pandas' name for each one's type

    def of(self, table: pd.DataFrame | Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
        """The declared columns with their declared types. One that is missing is an error."""
        if missing := [name for name in self.columns if name not in table]:
            raise KeyError(f"the {self.name} table lacks {', '.join(missing)}")
        found = pd.DataFrame({name: table[name] for name in self.columns}, index, copy=False)
        return found.astype({name: kind for name, kind in self.columns.items() if found[name].dtype != kind})

    def __add__(self, other: "Schema") -> "Schema":
        return Schema(f"{self.name} and {other.name}", {**self.columns, **other.columns})


def _schema(name: str, **columns: str) -> Schema:
    return Schema(name, {column: kind for kind, names in columns.items() for column in names.split()})


# What later steps need of the evidence. A genome's table is long, so numbers are kept narrow.
ALLELES = _schema(
    "alleles", category="chrom", int64="pos", str="ref alt", int8="substitution base_before base_after",
    int32="start end depth ref_count alt_count ref_reverse alt_reverse spanning hap_alt hap_depth other_hap_alt "
    f"other_hap_depth {' '.join(IN_NORMAL)}",
    float32="strand_phred mq mq_rank_sum error_lod repeat_copies affirmative negational image population_af",
    bool="forced listed in_population in_panel",  # `listed` by the germline resource, at any frequency
)  # fmt: skip
MATCHES = _schema("matches", str="driver", bool="genotype candidate seen")  # `seen` more than errors explain
SCORES = _schema("scores", float64="qual", float32="uncalibrated_qual count_qual expected_errors normal_error")
FLAGS = _schema("flags", uint32="filters", str="reasons")
SUSPICIONS = _schema("suspicions", category="cluster_sign")
SCORED = ALLELES + MATCHES + SCORES + FLAGS + SUSPICIONS

WHOLES = _schema("wholes", Int32="part_of")  # for a site to genotype, the row of the allele that holds it
ORIGINS = _schema("origins", float64="p_somatic ccf fisher_p", category="state verdict", bool="by_tumor")
RESCUES = _schema("rescues", uint32="rescued")
PHASES = _schema("phases", Int32="phase_set")
DECISIONS = SCORED + WHOLES + ORIGINS + RESCUES + PHASES
