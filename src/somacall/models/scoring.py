"""The scores that `scan` gives a candidate: the screen's, the pileup networks' and the image network's."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.encoding import FEATURE_NAMES, KINDS
from somacall.models.bundle import Bundle, graph_file
from somacall.models.odds import expit
from somacall.models.prior import posterior
from somacall.models.trees import Trees


class Graph:
    """An exported network on one thread.

    Its batch size is fixed and short batches are padded, so every candidate meets the same arithmetic
    whatever is scored beside it.
    """

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        self._names = [given.name for given in self._session.get_inputs()]
        self._batch = self._session.get_inputs()[0].shape[0]

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        count = len(inputs[0])
        rows = np.minimum(np.arange(count + -count % self._batch), count - 1).reshape(-1, self._batch)
        logits = np.empty(rows.shape, np.float32)
        for number, batch in enumerate(rows):
            feed = {name: array[batch] for name, array in zip(self._names, inputs, strict=True)}
            logits[number] = self._session.run(None, feed)[0]
        return expit(logits.ravel()[:count]).astype(np.float32)


class Scorer:
    """One process's use of a bundle. A graph is opened when a candidate first needs it."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._columns = [FEATURE_NAMES.index(name) for name in bundle.features]
        self._screens = {kind: Trees.from_arrays(bundle.arrays(kind, "screen")) for kind in KINDS}
        self._priors = {kind: bundle.arrays(kind, "prior")["log_odds"] for kind in KINDS}
        self._graphs: dict[str, Graph] = {}

    def floor(self, kind: str) -> float:
        """The `screen` score under which a candidate is not worth the networks' time."""
        return self.bundle.card["floors"][kind]

    def has_images(self, kind: str) -> bool:
        return self.bundle.has(kind, "image")

    def screen(self, kind: str, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return expit(self._screens[kind].score(features[:, self._columns])).astype(np.float32)

    def pileup(self, kind: str, tensors: NDArray[np.uint8], features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Three columns: affirmative, negational (that the allele is not real) and their posterior."""
        features = np.ascontiguousarray(features[:, self._columns], np.float32)
        affirmative = self._run(kind, "affirmative", tensors, features)
        negational = self._run(kind, "negational", tensors, features)
        joined = posterior(self._priors[kind], affirmative, negational).astype(np.float32)
        return np.column_stack([affirmative, negational, joined])

    def image(self, kind: str, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The probability that the allele is somatic."""
        return self._run(kind, "image", images)

    def _run(self, kind: str, network: str, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        if not len(inputs[0]):
            return np.empty(0, np.float32)
        name = graph_file(kind, network)
        if name not in self._graphs:
            self._graphs[name] = Graph(self.bundle.folder / name)
        return self._graphs[name](*inputs)
