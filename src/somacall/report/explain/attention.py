"""What the networks looked at. Only this part of an explanation needs the `train` extra."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from somacall.evidence import images, tensors
from somacall.evidence.encoding import FEATURES
from somacall.models.bundle import Bundle
from somacall.report.explain.case import Finding
from somacall.report.explain.page import Section
from somacall.report.explain.pictures import draw_image, draw_pileup
from somacall.report.explain.reads import Sighting

_MOST_INPUTS = 8


def attention(bundle: Bundle, finding: Finding, sighting: Sighting) -> Iterator[Section]:
    title = f"What the pileup networks looked at: {finding.allele}"
    if not (find_spec("torch") and find_spec("captum")):
        yield Section(title, ["This part needs the train extra. In a clone, run: pip install '.[train]'"])
        return
    yield _pileup(bundle, sighting, title, used=finding.score("affirmative") is not None)
    if sighting.image is not None and bundle.has(sighting.allele.kind, "image"):
        yield _image(bundle, sighting, sighting.image, used=finding.score("image") is not None)


def _unused(used: bool) -> list[str]:
    return [] if used else ["The run did not use this score; it is worked out here for information."]


def _pileup(bundle: Bundle, sighting: Sighting, title: str, used: bool) -> Section:
    from somacall.models.attribution import pileup_attribution

    values = sighting.table[bundle.features].to_numpy(np.float32)[0]
    of_tensor, of_features = pileup_attribution(bundle, sighting.allele.kind, sighting.tensor, values)
    meanings = {feature.name: feature.meaning for feature in FEATURES}
    rows = [
        {"Input": name, "Log odds": round(float(share), 2), "Value": value, "Meaning": meanings[name]}
        for name, share, value in zip(bundle.features, of_features, values, strict=True)
    ] + [
        {"Input": name, "Log odds": round(float(share), 2), "Value": None, "Meaning": "A channel of the pileup tensor"}
        for name, share in zip(tensors.CHANNELS, of_tensor.sum(axis=0), strict=True)
    ]
    rows.sort(key=lambda row: -abs(row["Log odds"]))
    text = "Integrated gradients: what each input adds to the log odds of a real allele, against an ordinary candidate."
    return Section(title, [*_unused(used), text], rows[:_MOST_INPUTS], [draw_pileup(sighting.tensor, of_tensor)])


def _image(bundle: Bundle, sighting: Sighting, image: np.ndarray, used: bool) -> Section:
    from somacall.models.attribution import image_attribution

    gradient = image_attribution(bundle, sighting.allele.kind, image)
    tumor, normal = (half.sum(axis=(0, 1)) for half in np.array_split(np.abs(gradient), 2, axis=1))
    total = max(tumor.sum() + normal.sum(), 1e-12)
    rows = [
        {"Channel": name, "Tumor": f"{one / total:.0%}", "Normal": f"{other / total:.0%}"}
        for name, one, other in zip(images.CHANNELS, tumor, normal, strict=True)
    ]
    text = "Guided backpropagation: where the image network's score is most sensitive, as shares of the whole."
    title = f"What the image network looked at: {sighting.allele}"
    return Section(title, [*_unused(used), text], rows, [draw_image(image, gradient)])
