"""Pictures of what the networks looked at."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from somacall.evidence import encoding, images, tensors
from somacall.report.explain import wording


def _png(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="png", dpi=100)
    return file.getvalue()


def _signed(figure: Figure, panel: Any, values: NDArray[np.floating], **more: Any) -> None:
    top = max(float(np.abs(values).max()), 1e-9)
    figure.colorbar(panel.imshow(values, cmap="RdBu_r", vmin=-top, vmax=top, aspect="auto", **more), ax=panel)


def draw_pileup(tensor: NDArray[np.uint8], attribution: NDArray[np.floating]) -> bytes:
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    given, looked = figure.subplots(1, 2, sharey=True)
    extent = (-encoding.FLANK - 0.5, encoding.FLANK + 0.5, len(tensors.CHANNELS) - 0.5, -0.5)
    given.imshow(tensor.T, cmap="Greys", vmin=0, vmax=255, aspect="auto", extent=extent)
    _signed(figure, looked, attribution.T, extent=extent)
    given.set_yticks(range(len(tensors.CHANNELS)), [wording.CHANNELS[name] for name in tensors.CHANNELS], fontsize=8)
    given.set(title="What the networks were shown", xlabel="bases from the allele")
    looked.set(title="Red speaks for a real allele, blue against", xlabel="bases from the allele")
    return _png(figure)


def draw_image(image: NDArray[np.uint8], attribution: NDArray[np.floating]) -> bytes:
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    panels, half = figure.subplots(2, len(images.CHANNELS), sharex=True, sharey=True), image.shape[1] // 2
    top = max(float(np.abs(attribution).max()), 1e-9)
    for number, (given, looked) in enumerate(panels.T):
        given.imshow(image[..., number], cmap="Greys", vmin=0, vmax=255, aspect="auto")
        looked.imshow(np.abs(attribution[..., number]), cmap="Reds", vmin=0, vmax=top, aspect="auto")
        given.set(title=images.CHANNELS[number], yticks=[])
        looked.set_xticks([half / 2, 1.5 * half], ["tumor", "normal"])
    for panel in panels.flat:
        panel.axvline(half - 0.5, color="#1d4ed8", linewidth=1)
    panels[0, 0].set_ylabel("The read image")
    panels[1, 0].set_ylabel("What the score depends on")
    return _png(figure)
