"""Looking calls up in panels of normals."""

import logging
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify.settings import ClassifySettings
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList
from somacall.store.target_depths import PANEL_KEY, panel_depths

_INHERITED = {"dbsnp": "dbSNP", "gnomad": "gnomAD", "colorsdb": "CoLoRSdb"}


def _database(sites: SiteList) -> str | None:
    """The database of inherited alleles that a file is, by its source or its name. Annotation with one says nothing."""
    header, name = sites.header, sites.path.name.lower()
    if header.values("somacall_panel") or re.search(r"(?<![a-z])pon(?![a-z])|panel|normals", name):
        return None
    text = " ".join([name, *header.values("source"), "dbsnp" * bool(header.values("dbSNP_BUILD_ID"))]).lower()
    return next((title for word, title in _INHERITED.items() if word in text), None)


def _depths(panel: SiteList, reference: Reference) -> pd.DataFrame:
    """In the FASTA's spelling."""
    table = panel_depths(panel.header)
    names = match_names(table["chrom"].unique(), reference.lengths)
    return table.assign(chrom=table["chrom"].map(names).astype("str"))


class Panels:
    """The panels of normals, checked against the reference when they are opened."""

    def __init__(self, settings: ClassifySettings, reference: Reference, targets: Intervals) -> None:
        self._by_allele = [SiteList(path, reference, targets) for path in settings.pon]
        self._by_position = [SiteList(path, reference, targets) for path in settings.pon_positions]
        panels = [*self._by_allele, *self._by_position]
        self.depths = [_depths(panel, reference) for panel in panels if panel.header.values(PANEL_KEY)]
        self.inherited = {panel: database for panel in panels if (database := _database(panel))}
        listed = match_names(targets.spans, {contig for panel in panels for contig in panel.sample["chrom"]})
        self.unlisted_contigs = [contig for contig in targets.spans if contig not in listed]
        for panel, database in self.inherited.items():
            logging.getLogger(__name__).warning(
                "%s is %s, which lists inherited alleles and not artifacts, so a normal outranks it. "
                "Give it with --germline-resource, where it also serves purity and phasing.", panel.path, database,
            )  # fmt: skip

    def __bool__(self) -> bool:
        return bool(self._by_allele or self._by_position)

    def hold(self, variants: pd.DataFrame, as_artifacts: bool = False) -> NDArray[np.bool_]:
        """`as_artifacts` leaves out the databases of inherited alleles."""
        found = np.zeros(len(variants), bool)
        for panel in (*self._by_allele, *self._by_position):
            if not (as_artifacts and panel in self.inherited):
                by_allele = panel in self._by_allele
                found |= panel.lookup(variants, "allele" if by_allele else "position")["population"].to_numpy()
        return found
