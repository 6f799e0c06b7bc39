"""What a scan is asked to do."""

from dataclasses import dataclass
from pathlib import Path

Files = Path | tuple[Path, ...]  # the lanes of one sample, or the parts of one resource


@dataclass(frozen=True)
class ScanSettings:
    tumor: Files
    fasta: Path
    normal: Files | None = None
    tumor_index: Files | None = None
    normal_index: Files | None = None
    sample: str | None = None
    normal_sample: str | None = None
    platform: str | None = None  # this and the assay are read from the data unless given
    assay: str | None = None
    intervals: Path | None = None
    primers: Path | None = None
    region: str | None = None
    germline_resource: Files | None = None
    hotspots: Path | None = None
    genotype: Path | None = None
    genotype_only: bool = False
    min_depth: int = 4
    min_alt: int = 3
    min_fraction: float | None = None  # None: the assay's
    min_mapq: int = 5
    shard: tuple[int, int] = (1, 1)
    task_bases: int = 1_000_000  # the most target that a worker takes at a time; twice as many for long reads
    window_bytes: int = 24_000_000  # of reads held per sample


def each_file(given: Files | None) -> tuple[Path, ...]:
    return (given,) if isinstance(given, Path) else tuple(given or ())
