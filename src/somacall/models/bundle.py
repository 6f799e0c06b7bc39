"""A model bundle: a folder of ONNX graphs and safetensors arrays, described and checked by its card."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load, save

from somacall import __version__
from somacall.errors import InputError
from somacall.evidence.encoding import ENCODER_VERSION, FEATURE_NAMES, KINDS, ImageShapes
from somacall.formats.outputs import write_json

FORMAT_VERSION = 1
CARD = "card.json"
SHIPPED = Path(__file__).parent / "shipped"
NETWORKS = ("affirmative", "negational", "image")


def arrays_file(kind: str, part: str) -> str:
    return f"{kind}.{part}.safetensors"


def graph_file(kind: str, network: str) -> str:
    return f"{kind}.{network}.onnx"


FILES = (
    *(arrays_file(kind, part) for kind in KINDS for part in ("screen", "prior", "forest", *NETWORKS)),
    *(graph_file(kind, network) for kind in KINDS for network in NETWORKS),
)
_REQUIRED = {name for name in FILES if ".image." not in name}
_CARD_KEYS = {"name", "platform", "min_qual", "floors", "image_shapes", "size", "checksums"}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    card: dict[str, Any]

    @property
    def name(self) -> str:
        return self.card["name"]

    @property
    def platform(self) -> str:
        return self.card["platform"]

    @property
    def is_shipped(self) -> bool:
        return self.folder.parent == SHIPPED

    @property
    def features(self) -> list[str]:
        """Those that its screen, networks and forest take."""
        return self.card["features"]

    @property
    def min_qual(self) -> float:
        return self.card["min_qual"]

    @property
    def image_shapes(self) -> ImageShapes | None:
        return image_shapes_of(self.card)

    @property
    def checksum(self) -> str:
        return digest([self.card["checksums"], self.card["floors"]])

    @property
    def scan_checksum(self) -> str:
        """The same for bundles that differ only in their final forests, and so write the same evidence."""
        files = {name: checksum for name, checksum in self.card["checksums"].items() if ".forest." not in name}
        return digest([files, self.card["floors"]])

    def has(self, kind: str, network: str) -> bool:
        return graph_file(kind, network) in self.card["checksums"]

    def arrays(self, kind: str, part: str) -> dict[str, NDArray[Any]]:
        return load((self.folder / arrays_file(kind, part)).read_bytes())


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def image_shapes_of(description: Mapping[str, Any]) -> ImageShapes | None:
    shapes = description["image_shapes"]
    return ImageShapes(**{kind: tuple(shapes[kind]) for kind in KINDS}) if shapes else None


def stamp() -> dict[str, Any]:
    """The versions with which a card, or a description of examples, begins."""
    return {
        "format": FORMAT_VERSION,
        "encoder": ENCODER_VERSION,
        "somacall": __version__,
        "features": list(FEATURE_NAMES),
    }


def read_stamped(path: Path, keys: set[str], remake: str) -> dict[str, Any]:
    """Read a stamped JSON file if this version can use what it describes. `remake` is the remedy if not."""
    damaged = InputError(path, "damaged, or not written by somacall", "Copy its whole folder again")
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        newer = content["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise damaged from error
    if newer:
        cause = f"its format, {content['format']}, is newer than this somacall's, {FORMAT_VERSION}"
        raise InputError(path, cause, "Upgrade somacall")
    if not content.keys() >= keys | stamp().keys():
        raise damaged
    if content["encoder"] != ENCODER_VERSION:
        cause = f"made for encoder {content['encoder']}, but this somacall has encoder {ENCODER_VERSION}"
        raise InputError(path, cause, remake)
    if not set(content["features"]) <= set(FEATURE_NAMES):
        raise InputError(path, "made for other features than this somacall's encoder gives", remake)
    return content


def load_bundle(folder: Path | None, platform: str | None) -> Bundle:
    """The bundle in `folder`, or the shipped one, once it is known to be whole and to fit."""
    folder = folder or SHIPPED / str(platform)
    if not (folder / CARD).is_file():
        raise InputError(
            folder, f"not a model bundle: it has no {CARD}", "Give the outdir of `somacall train` or `forest`"
        )
    card = read_stamped(folder / CARD, _CARD_KEYS, "Train it again, or use the somacall that made it")
    if platform and card["platform"] != platform:
        cause = f"this model is for {card['platform']} reads, not {platform}"
        raise InputError(folder, cause, f"Give a model for {platform}, or correct --platform")
    for name in FILES:
        if name in _REQUIRED or name in card["checksums"]:
            if not (folder / name).is_file():
                raise InputError(folder / name, "missing from the model bundle", "Copy the whole bundle again")
            if _checksum(folder / name) != card["checksums"].get(name):
                raise InputError(folder / name, f"its checksum is not {CARD}'s", "Copy the whole bundle again")
    return Bundle(folder, card)


def write_arrays(folder: Path, kind: str, part: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    # safetensors writes an array's memory as it lies, so it must lie in C order.
    content = save({name: array.copy(order="C") for name, array in arrays.items()})
    (folder / arrays_file(kind, part)).write_bytes(content)


def write_card(folder: Path, card: Mapping[str, Any]) -> None:
    """Seal the files in `folder` as a bundle."""
    checksums = {name: _checksum(folder / name) for name in FILES if (folder / name).is_file()}
    write_json(folder / CARD, {**stamp(), **card, "somacall": __version__, "checksums": checksums})


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
