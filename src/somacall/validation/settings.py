"""What a dilution series is made of."""

from dataclasses import dataclass

# The default VAFs: for an assay that seeks variants from 5%, and for one that seeks rarer ones.
USUAL_VAFS = (0.05, 0.1, 0.15, 0.2, 0.3)
LOW_VAFS = (0.005, 0.01, 0.02, 0.05, 0.1)


@dataclass(frozen=True)
class Series:
    vafs: tuple[float, ...] = ()
    sites: int = 100  # at least, of each type; each is spiked in at every VAF
    mutations_per_mb: float = 10  # in one spiked sample. The caller fits its prior to this, as to a tumor's TMB.
    seeds: int = 3  # at least; more where the sites need them
    seed: int = 1
