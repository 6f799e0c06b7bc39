"""A segmentation as a file, which `purity` writes and `classify` reads in place of segmenting again."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from somacall.errors import InputError
from somacall.verdict.depth import Windows
from somacall.verdict.grid import Landscape
from somacall.verdict.segmentation import Segmentation
from somacall.verdict.segments import Segments
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import SnpSites

FILE_NAME = "segmentation.safetensors"
FORMAT_VERSION = 1
_PARTS = {"windows": Windows, "heterozygous": SnpSites, "pieces": Segments, "landscape": Landscape}
_AGAIN = "Run somacall purity on this evidence again, with the same --sex"


def _flattened(name: str, part: Any) -> Iterator[tuple[str, NDArray]]:
    if is_dataclass(part):
        for field in fields(part):
            yield from _flattened(f"{name}.{field.name}", getattr(part, field.name))
    elif part is not None:
        yield name, np.array(part, order="C")


def _rebuilt(name: str, kind: Any, arrays: dict[str, NDArray]) -> Any:
    if not is_dataclass(kind):
        return arrays[name][()]  # a lone number becomes one again
    if not any(key.startswith(f"{name}.") for key in arrays):
        return None
    parts = {field: _rebuilt(f"{name}.{field}", hint, arrays) for field, hint in get_type_hints(kind).items()}
    return kind(**parts)  # type: ignore[operator]


def write_segmentation(path: Path, segmentation: Segmentation, source: str) -> None:
    """`source` is a checksum of all that it was made from."""
    arrays = {key: array for name in _PARTS for key, array in _flattened(name, getattr(segmentation, name))}
    karyotype = segmentation.karyotype
    described = {"format": FORMAT_VERSION, "source": source, "contigs": list(karyotype.contigs)}
    described |= {"x_proper": karyotype.x_proper, "sex": karyotype.sex}
    path.write_bytes(save(arrays, {"segmentation": json.dumps(described)}))


def read_segmentation(path: Path, source: str) -> Segmentation:
    try:
        with safe_open(path, "numpy") as file:
            described = json.loads(file.metadata()["segmentation"])
        if (described["format"], described["source"]) != (FORMAT_VERSION, source):
            raise InputError(path, "made from other evidence, for another sex or by another release", _AGAIN)
        arrays = load_file(path)
        karyotype = Karyotype(pd.Index(described["contigs"]), tuple(described["x_proper"]), described["sex"])
        return Segmentation(karyotype, **{name: _rebuilt(name, kind, arrays) for name, kind in _PARTS.items()})
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(path, f"damaged, or not the {FILE_NAME} of somacall purity", _AGAIN) from error
