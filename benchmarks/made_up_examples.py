"""Examples drawn from a toy model, for timing and testing the training code without any reads."""

import numpy as np
import pandas as pd

from somacall.evidence.encoding import FEATURE_NAMES, FLANK, IMAGE_CHANNELS, KINDS, PILEUP_CHANNELS, PILEUP_WIDTH
from somacall.training.examples import ExampleWriter


def made_up_table(count, seed, kind="snv", real_share=0.3):
    """Every feature is noise, and eight of them lean towards the label, as the count odds do."""
    random = np.random.default_rng(seed)
    real = random.random(count) < real_share
    table = pd.DataFrame(random.standard_normal((count, len(FEATURE_NAMES)), np.float32), columns=FEATURE_NAMES)
    for name in ("alt_bq", "bq_z", "alt_mq", "error_lod", "end_z", "weak_strand", "start_variety", "confirmed"):
        table[name] += np.float32(0.7) * real
    pos = np.sort(random.choice(4_000_000, count, replace=False))
    return table.assign(
        length=np.float32(kind == "indel"),
        fraction=random.uniform(0.05, 0.6, count).astype(np.float32),
        chrom=np.char.add("chr", (1 + pos // 1_000_000).astype(str)),
        pos=pos % 1_000_000,
        group=(pos // 100_000).astype(str),
        real=real,
        somatic=real & (random.random(count) < 0.7),
        weight=1.0,
        sample=f"sample{seed}",
        cancer_type="toy",
        count_odds=random.normal(4 + 0.7 * real).astype(np.float32),
        expected_errors=np.float32(0.1),
    )


def write_made_up(folder, count, seed, image_shapes=None, platform="illumina", real_share=0.3, kinds=KINDS):
    """Pileups and images each hold a signal of their own, which the features lack. One row in four has an image."""
    random = np.random.default_rng([seed, 1])
    with ExampleWriter(folder, platform, image_shapes, "made up") as writer:
        for number, kind in enumerate(kinds):
            table = made_up_table(count, 2 * seed + number, kind, real_share)
            pileups = random.integers(0, 100, (count, PILEUP_WIDTH, PILEUP_CHANNELS), np.uint8)
            pileups[table["real"], FLANK, :8] += 20
            images = imaged = None
            if image_shapes:
                imaged = random.random(count) < 0.25
                shape = (imaged.sum(), *getattr(image_shapes, kind), IMAGE_CHANNELS)
                images = random.integers(0, 100, shape, np.uint8)
                images[table["somatic"][imaged], :4, 2:4, 1] += 120
            writer.add(kind, table, pileups, images, imaged)
    return folder
