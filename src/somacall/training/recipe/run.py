"""Making the samples of every platform, and a bundle from them."""

import logging
import multiprocessing
import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from somacall.models.bundle import Bundle, write_card
from somacall.presets import PLATFORMS
from somacall.scan.plan import make_plan
from somacall.training.recipe.real import SOURCES, prepare, real_sample
from somacall.training.recipe.simulated import candidates_per_mb, simulated_sample
from somacall.training.tensorize import Share, tensorize

# Samples of each origin at scale 1.
SAMPLES = {
    "illumina": {"aligned": 45, "direct": 220, "real": 70},
    "hifi": {"aligned": 20, "direct": 120, "real": 60},
    "ont": {"aligned": 35, "direct": 120, "real": 120},
}
# Long reads give many times more artifacts than variants.
_ARTIFACTS_KEPT = {"illumina": 1.0, "hifi": 0.6, "ont": 0.4}
# Lower floors send thousands of long-read indels a Mb to the networks, which do not rescue them.
_LEAST_FLOOR = 0.002


def _examples(data: Path, work: Path, job: tuple[str, str, int]) -> Counter[str]:
    platform, origin, seed = job
    outdir = work / platform / f"{origin}{seed}"
    if (outdir / "examples.json").exists():
        return Counter()
    with tempfile.TemporaryDirectory() as scratch:
        if origin == "real":
            scan, labels = real_sample(data, work, platform, seed, Path(scratch))
        else:
            scan, labels = simulated_sample(data, platform, origin == "aligned", seed, Path(scratch))
            labels = replace(labels, artifact_share=Share(_ARTIFACTS_KEPT[platform]))
        counts = tensorize(make_plan(scan), replace(labels, imaged=0.6), outdir)
    return Counter({f"{platform} {origin} {name}": count for name, count in counts.items()})


def finish_card(bundle: Bundle) -> None:
    floors = {kind: max(floor, _LEAST_FLOOR) for kind, floor in bundle.card["floors"].items()}
    shipped = {"floors": floors, "prior_per_mb": candidates_per_mb(), "made_by": "make models"}
    write_card(bundle.folder, bundle.card | shipped)


def _train(work: Path, outdir: Path, steps: int, batch_size: int, threads: int, platform: str) -> None:
    from somacall.training.fitting import train_bundle
    from somacall.training.settings import TrainingSettings

    logging.basicConfig(format=f"%(asctime)s {platform} %(message)s")
    logging.getLogger("somacall").setLevel(logging.INFO)
    settings = TrainingSettings(
        name=f"somacall-{platform}",
        steps=steps,
        batch_size=batch_size,
        validation_share=0.25,
        screen_loss=0.005,
        threads=threads,
    )
    bundle = train_bundle([work / platform], outdir / platform, settings)
    finish_card(bundle)


@click.command()
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), required=True, help="The public reads and references."
)
@click.option("--work", type=click.Path(path_type=Path), required=True, help="Examples are kept here, and reused.")
@click.option("--platform", "platforms", type=click.Choice(list(PLATFORMS)), multiple=True, default=list(PLATFORMS))
@click.option("--scale", type=float, default=1.0, help="Multiplies the number of samples.")
@click.option("--steps", type=int, default=3000, help="Of each network; 0 only writes the examples.")
@click.option("--batch-size", type=int, default=256)
@click.option("--threads", type=int, default=os.cpu_count())
@click.option("--outdir", type=click.Path(path_type=Path), required=True)
def main(
    data: Path,
    work: Path,
    platforms: tuple[str, ...],
    scale: float,
    steps: int,
    batch_size: int,
    threads: int,
    outdir: Path,
) -> None:
    """Simulate and synthesize samples, tensorize them, and train a bundle for each platform."""
    jobs = [
        (platform, origin, 100_000 * (number + 1) + index)
        for number, origin in enumerate(("aligned", "direct", "real"))
        for platform in platforms
        for index in range(round(SAMPLES[platform][origin] * scale))
    ]
    for source in SOURCES:
        if source.platform in platforms:
            prepare(source, data, work)
    with ProcessPoolExecutor(threads, multiprocessing.get_context("fork")) as pool:
        counts: Counter[str] = sum(pool.map(partial(_examples, data, work), jobs), Counter())
    for name in sorted(counts):
        click.echo(f"{name}: {counts[name]}")
    with ProcessPoolExecutor(min(threads, len(platforms)), multiprocessing.get_context("spawn")) as pool:
        list(
            pool.map(
                partial(_train, work, outdir, steps, batch_size, max(threads // len(platforms), 1)),
                platforms if steps else (),
            )
        )
