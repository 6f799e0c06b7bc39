"""Training examples on disk: shards of a Parquet table with pileup tensors and read images beside it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.evidence.encoding import FEATURE_NAMES, IMAGE_CHANNELS, KINDS, PILEUP_CHANNELS, PILEUP_WIDTH, ImageShapes
from somacall.formats.outputs import write_json
from somacall.models.bundle import image_shapes_of, read_stamped, stamp

MANIFEST = "examples.json"
_TYPES = {
    **dict.fromkeys(("chrom", "sample", "cancer_type", "group"), "str"),
    **dict.fromkeys(("real", "somatic", "imaged"), "bool"),
    "weight": "float64",
    **dict.fromkeys((*FEATURE_NAMES, "count_odds", "expected_errors"), "float32"),
}
_Part = tuple[pd.DataFrame, NDArray[np.uint8], NDArray[np.uint8]]


def _shapes(kind: str, image_shapes: ImageShapes | None) -> dict[str, tuple[int, ...]]:
    rows, columns = getattr(image_shapes or ImageShapes(), kind)
    return {"pileups": (PILEUP_WIDTH, PILEUP_CHANNELS), "images": (rows, columns, IMAGE_CHANNELS)}


class ExampleWriter:
    """Gathers examples into shards. The manifest is written last, so a folder that has one is whole."""

    def __init__(
        self,
        folder: Path,
        platform: str,
        image_shapes: ImageShapes | None = None,
        credit: str = "",
        shard_bytes: int = 128 << 20,
    ) -> None:
        self._folder, self._platform, self._credit = folder, platform, credit
        self._image_shapes, self._shard_bytes = image_shapes, shard_bytes
        self._pending: dict[str, list[_Part]] = {kind: [] for kind in KINDS}
        self.shards: list[dict[str, Any]] = []

    def __enter__(self) -> "ExampleWriter":
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / MANIFEST).unlink(missing_ok=True)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            return
        for kind in KINDS:
            self._flush(kind)
        shapes = asdict(self._image_shapes) if self._image_shapes else None
        content = {"platform": self._platform, "credit": self._credit, "image_shapes": shapes}
        write_json(self._folder / MANIFEST, {**stamp(), **content, "shards": self.shards})

    def add(
        self,
        kind: str,
        table: pd.DataFrame,
        pileups: NDArray[np.uint8],
        images: NDArray[np.uint8] | None = None,
        imaged: NDArray[np.bool_] | None = None,
    ) -> None:
        """Add a row of `table` for each pileup. `imaged` marks the rows that `images` holds, if not all."""
        shapes = _shapes(kind, self._image_shapes)
        table = table.assign(imaged=images is not None if imaged is None else np.asarray(imaged))
        if images is None:
            images = np.empty((0, *shapes["images"]), np.uint8)
        expected = (len(table), *shapes["pileups"]), (table["imaged"].sum(), *shapes["images"])
        if (pileups.shape, images.shape) != expected or (len(images) and not self._image_shapes):
            raise ValueError(f"arrays of {pileups.shape} and {images.shape} do not fit the writer or table")
        if len(table):
            self._pending[kind].append((table, pileups.astype(np.uint8), images.astype(np.uint8)))
        if sum(part[1].nbytes + part[2].nbytes for part in self._pending[kind]) >= self._shard_bytes:
            self._flush(kind)

    def complete(self, completed: Callable[[pa.Table], pd.DataFrame]) -> None:
        """Rewrite the tables, with what is known only once all reads are seen."""
        for kind in KINDS:
            self._flush(kind)
        for path in (self._folder / f"{shard['name']}.parquet" for shard in self.shards):
            completed(pq.ParquetFile(path).read()).to_parquet(path, index=False)

    def _flush(self, kind: str) -> None:
        if not self._pending[kind]:
            return
        tables, pileups, images = zip(*self._pending[kind], strict=True)
        name = f"{kind}-{len(self.shards):05d}"
        table = pd.concat(tables, ignore_index=True)
        table.to_parquet(self._folder / f"{name}.parquet", index=False)
        counts = {"pileups": len(table), "images": int(table["imaged"].sum())}
        for part, arrays in (("pileups", pileups), ("images", images)):
            if counts[part]:
                np.save(self._folder / f"{name}.{part}.npy", np.concatenate(arrays))
        self.shards.append({"name": name, "kind": kind, **counts, "real": int(table["real"].sum())})
        self._pending[kind] = []


class Stack:
    """The arrays of many shards as one. A file is mapped only while it is read, so there can be thousands."""

    def __init__(self, counts: dict[Path, int], shape: tuple[int, ...]) -> None:
        self._paths = list(counts)
        self._starts = np.cumsum([0, *counts.values()])
        self.shape = (int(self._starts[-1]), *shape)

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        found = np.empty((len(rows), *self.shape[1:]), np.uint8)
        order = np.argsort(rows)
        edges = np.searchsorted(rows[order], self._starts)
        for shard in np.flatnonzero(np.diff(edges)):
            places = order[edges[shard] : edges[shard + 1]]
            try:
                mapped = np.load(self._paths[shard], mmap_mode="r")
            except (ValueError, EOFError) as error:
                raise _damaged(self._paths[shard]) from error
            found[places] = mapped[rows[places] - self._starts[shard]]
        return found


@dataclass(frozen=True)
class Examples:
    """One kind's examples. In `table`, `pileup_row` and `image_row` (or -1) point into the stacks."""

    table: pd.DataFrame
    pileups: Stack
    images: Stack


class ExampleFolders:
    """Folders that ExampleWriter wrote, or their parents, checked to belong together."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.manifests: dict[Path, dict[str, Any]] = {}
        for folder in folders:
            paths = sorted(folder.resolve().glob(f"**/{MANIFEST}"))
            # A hidden folder holds what a killed command left half done.
            paths = [path for path in paths if "/." not in f"/{path.relative_to(folder.resolve())}"]
            if not paths:
                raise InputError(folder, f"it holds no {MANIFEST}", "Give the outdir of `somacall tensorize`")
            for path in paths:
                keys = {"platform", "credit", "image_shapes", "shards"}
                self.manifests[path.parent] = read_stamped(path, keys, "Run `somacall tensorize` again")
        self.platform: str = self._shared("platform")["platform"]
        self.image_shapes = image_shapes_of(self._shared("image_shapes"))

    def _shared(self, key: str) -> dict[str, Any]:
        """A manifest that states `key`, on which all that state it must agree."""
        manifests = list(self.manifests.values())
        first = next((manifest for manifest in manifests if manifest[key]), manifests[0])
        for folder, manifest in self.manifests.items():
            if manifest[key] and manifest[key] != first[key]:
                cause = f"these examples have {key} {manifest[key]}, and others have {first[key]}"
                raise InputError(folder, cause, "Train a bundle for each")
        return first

    def read(self, kind: str) -> Examples:
        shards = {
            folder / shard["name"]: shard
            for folder, manifest in self.manifests.items()
            for shard in manifest["shards"]
            if shard["kind"] == kind
        }
        tables = [_read_table(Path(f"{stem}.parquet")) for stem in shards]
        table = pd.concat(tables or [pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)], ignore_index=True)
        image_row = np.where(table["imaged"], np.cumsum(table["imaged"]) - 1, -1)
        pileups, images = (
            Stack({Path(f"{stem}.{part}.npy"): shard[part] for stem, shard in shards.items()}, shape)
            for part, shape in _shapes(kind, self.image_shapes).items()
        )
        return Examples(table.assign(pileup_row=np.arange(len(table)), image_row=image_row), pileups, images)


def _read_table(path: Path) -> pd.DataFrame:
    """A feature that is newer than the examples is NaN."""
    try:
        return pd.read_parquet(path).reindex(columns=list(_TYPES)).astype(_TYPES)
    except pa.ArrowInvalid as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InputError:
    return InputError(path, "this shard is cut short or damaged", "Copy it again, or run `somacall tensorize`")
