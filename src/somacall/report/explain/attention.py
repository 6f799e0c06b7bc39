"""What the networks looked at. Only this part of an explanation needs the `train` extra."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from somacall.evidence import images, tensors
from somacall.models.bundle import Bundle
from somacall.report.explain import wording
from somacall.report.explain.facts import AlleleFacts
from somacall.report.explain.page import Section
from somacall.report.explain.reads import Sighting
from somacall.report.markup import picture

_MOST_INPUTS = 8


def attention(bundle: Bundle, finding: AlleleFacts, sighting: Sighting) -> Iterator[Section]:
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
    from somacall.report.explain.pictures import draw_pileup

    values = sighting.table[bundle.features].to_numpy(np.float32)[0]
    of_tensor, of_features = pileup_attribution(bundle, sighting.allele.kind, sighting.tensor, values)
    inputs = [
        *map(wording.feature_row, bundle.features, values),
        *({"What": f"{wording.CHANNELS[name]} (in the picture)", "Value": None} for name in tensors.CHANNELS),
    ]
    shares = sorted(zip([*of_features, *of_tensor.sum(axis=0)], inputs, strict=True), key=lambda pair: -abs(pair[0]))
    rows = [
        row | {"Speaks": "for" if share > 0 else "against", "Log odds": round(float(share), 2)}
        for share, row in shares[:_MOST_INPUTS]
    ]
    text = "What spoke most for and against a real allele, compared with an ordinary candidate (integrated gradients)."
    return Section(title, [*_unused(used), text], rows, picture(draw_pileup(sighting.tensor, of_tensor), title))


def _image(bundle: Bundle, sighting: Sighting, image: np.ndarray, used: bool) -> Section:
    from somacall.models.attribution import image_attribution
    from somacall.report.explain.pictures import draw_image

    gradient = image_attribution(bundle, sighting.allele.kind, image)
    tumor, normal = (half.sum(axis=(0, 1)) for half in np.array_split(np.abs(gradient), 2, axis=1))
    total = max(tumor.sum() + normal.sum(), 1e-12)
    rows = [
        {"What": name.capitalize(), "Tumor": f"{one / total:.0%}", "Normal": f"{other / total:.0%}"}
        for name, one, other in zip(images.CHANNELS, tumor, normal, strict=True)
    ]
    text = "What the image network's score depends on most, as shares of the whole (guided backpropagation)."
    title = f"What the image network looked at: {sighting.allele}"
    return Section(title, [*_unused(used), text], rows, picture(draw_image(image, gradient), title))
