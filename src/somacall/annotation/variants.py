"""Each variant's gene and names: its effect on the transcript that matters most."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.annotation.consequences import SEVERITY, Effect, Effects
from somacall.annotation.genes import Genes
from somacall.annotation.hgvs import Replacement, trimmed
from somacall.annotation.transcripts import Transcript
from somacall.formats.tsv import write_tsv

NAMES = dict.fromkeys((*Effect._fields, "other_effects"), "str") | {"exon": "Int32"}
_INTERGENIC = (None, None, "intergenic_variant", "MODIFIER", *[None] * 5)
_ALTERING = ("HIGH", "MODERATE")


def _precedence(effect: Effect, transcript: Transcript, change: Replacement, choice: int) -> tuple[int, ...]:
    """The lowest is reported. A changed protein goes first, and a promoter before another gene's non-coding RNA."""
    start, end = transcript.flip(change.start, change.end)
    distance = max(transcript.start - end + 1, start - transcript.end + 1, 0)
    alters = transcript.is_coding and effect.impact in _ALTERING
    remote = distance > (0 if start >= transcript.end else 1000)
    severity = SEVERITY[effect.consequence.partition("&")[0]]
    return not alters, remote, not transcript.is_coding, distance, choice, severity


def _row(found: list[tuple[tuple[int, ...], Effect]]) -> tuple[object, ...]:
    (_, best), *rest = sorted(found, key=lambda pair: pair[0])
    others = (f"{e.gene} {e.transcript}:{e.hgvs_c} {e.hgvs_p or e.consequence}" for rank, e in rest if not rank[0])
    return (*best, "; ".join(others) or None)


def name_variants(variants: pd.DataFrame, genes: Genes | None) -> pd.DataFrame:
    """NAMES for each chrom, pos, ref and alt, under the same index.

    They are null without genes, on a contig that has none, and for an allele that is not a change of plain bases.
    """
    rows: list[tuple[object, ...]] = [(None,) * len(NAMES)] * len(variants)
    if genes is not None:
        chrom, ref, alt = (variants[name].astype("str") for name in ("chrom", "ref", "alt"))
        plain = (ref + alt).str.fullmatch("[ACGT]+") & (ref != alt)
        known = chrom.isin(genes.table["chrom"].unique())
        if not known.all():
            logging.getLogger(__name__).warning(
                "%s has no genes on the contigs of %d variants, such as %s, so those are not named.",
                genes.path, (~known).sum(), chrom[~known].iloc[0],
            )  # fmt: skip
        chosen = np.flatnonzero(plain & known)
        columns = (column.iloc[chosen].tolist() for column in (variants["pos"], ref, alt))
        changes = list(map(trimmed, *columns))
        start, end = np.array([change[:2] for change in changes], np.int64).reshape(-1, 2).T
        found, choices = defaultdict(list), genes.table["choice"].tolist()
        for row, numbers in genes.near(chrom.iloc[chosen], start, end):
            effects = Effects(genes.transcript(row))
            for number in numbers.tolist():
                effect = effects.of(changes[number])
                rank = _precedence(effect, effects.transcript, changes[number], choices[row])
                found[number].append(((*rank, row), effect))
        for number, row in enumerate(chosen.tolist()):
            rows[row] = _row(found[number]) if number in found else _INTERGENIC
    return pd.DataFrame(rows, variants.index, list(NAMES), dtype=object).astype(NAMES)


def write_variants(path: Path, variants: pd.DataFrame, measures: list[str]) -> None:
    """The alleles with their names, then the columns `measures`."""
    columns = ["chrom", "pos", "ref", "alt", *list(NAMES)[:-1], *measures, "other_effects"]
    write_tsv(path, variants.assign(pos=variants["pos"] + 1)[columns])
