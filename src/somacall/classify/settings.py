"""What `classify` is asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ClassifySettings:
    pon: tuple[Path, ...] = ()
    pon_positions: tuple[Path, ...] = ()
    no_germline_resource: bool = False
    allow_mismatch: bool = False
    sex: str | None = None
    purity: float | None = None
    min_qual: float | None = None  # None: the model's
    self_calibration: bool = True
    segmentation: Path | None = None  # from `somacall purity`; it saves that work and changes no result
