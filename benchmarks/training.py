"""Examples a second in training, and microseconds in scoring: python -m benchmarks.training [cpu|cuda] [STEPS]

Training runs through the real loader, on made-up examples. On a GPU both loaders are timed: the disk's keeps the
GPU busy if it comes near the resident one's rate. Scoring uses the shipped Illumina bundle on one thread.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.made_up_examples import write_made_up
from somacall.evidence.encoding import FEATURE_NAMES, ImageShapes
from somacall.models.bundle import load_bundle
from somacall.models.networks import build_network
from somacall.models.scoring import Scorer
from somacall.models.sizes import Size
from somacall.training.descent import Descent, Sampler, Schedule
from somacall.training.examples import ExampleFolders
from somacall.training.loading import Loader, choose_device

NETWORKS = (("snv", "affirmative"), ("snv", "negational"), ("snv", "image"), ("indel", "image"))


def training_rate(found, kind, name, device, resident, steps, scratch):
    table = found.table[found.table["imaged"]] if name == "image" else found.table
    label = table["real"].to_numpy()
    if name == "image":
        loader = Loader(found.images, table["image_row"].to_numpy(), None, label, device, resident)
    else:
        features = table[list(FEATURE_NAMES)].to_numpy()
        loader = Loader(found.pileups, table["pileup_row"].to_numpy(), features, label, device, resident)
    batch = (1024 if device.type == "cuda" else 256) // (4 if name == "image" else 1)
    network = build_network(kind, name, Size(), ImageShapes(), len(FEATURE_NAMES))
    checkpoint = scratch / f"{kind}{name}{resident}"
    descent = Descent(network, loader, Schedule(steps, batch, 1e-3, None, 1), checkpoint, negated=False)
    start = time.process_time()
    progress = descent.run(Sampler(label, np.ones(len(label))), np.arange(8))
    seconds = progress.seconds if device.type == "cuda" else time.process_time() - start
    return round(progress.step * batch / seconds)


def microseconds(score, kind, *inputs):
    score(kind, *(array[:8] for array in inputs))
    start = time.process_time()
    score(kind, *inputs)
    return round((time.process_time() - start) / len(inputs[0]) * 1e6, 1)


def main(device="cpu", steps=20):
    device, scorer = choose_device(device), Scorer(load_bundle(None, "illumina"))
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folders = ExampleFolders([write_made_up(Path(scratch), 2000, 1, ImageShapes())])
        for resident in (False, True) if device.type == "cuda" else (False,):
            for kind, name in NETWORKS:
                rate = training_rate(folders.read(kind), kind, name, device, resident, int(steps), Path(scratch))
                print(f"training {kind} {name} on {device}, {'resident' if resident else 'from disk'}: {rate}/s")
        for kind in ("snv", "indel"):
            found = folders.read(kind)
            features = np.ascontiguousarray(found.table[list(FEATURE_NAMES)])
            pileups, images = (stack[np.arange(stack.shape[0])] for stack in (found.pileups, found.images))
            print(f"{kind} screen: {microseconds(scorer.screen, kind, np.tile(features, (50, 1)))} us")
            print(f"{kind} CvT and Bi-GRU: {microseconds(scorer.pileup, kind, pileups, features)} us")
            if scorer.has_images(kind):
                print(f"{kind} image: {microseconds(scorer.image, kind, images)} us")


if __name__ == "__main__":
    main(*sys.argv[1:])
