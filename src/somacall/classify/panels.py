"""Looking calls up in panels of normals."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify.settings import ClassifySettings
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList


class Panels:
    """The panels of normals, checked against the reference when they are opened."""

    def __init__(self, settings: ClassifySettings, reference: Reference, targets: Intervals) -> None:
        self._by_allele = [SiteList(path, reference, targets) for path in settings.pon]
        self._by_position = [SiteList(path, reference, targets) for path in settings.pon_positions]

    def __bool__(self) -> bool:
        return bool(self._by_allele or self._by_position)

    def hold(self, variants: pd.DataFrame) -> NDArray[np.bool_]:
        found = np.zeros(len(variants), bool)
        for panel in self._by_allele:
            found |= panel.lookup(variants, "allele")["population"].to_numpy()
        for panel in self._by_position:
            found |= panel.lookup(variants, "position")["population"].to_numpy()
        return found
