"""Making the samples of every platform, and a bundle from them."""

import logging
import multiprocessing
import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from somacall.models.bundle import Bundle, write_card
from somacall.presets import PLATFORMS
from somacall.scan.plan import make_plan
from somacall.training.recipe.libraries import Library
from somacall.training.recipe.real import prepare, sources, thinned_sample, written_sample
from somacall.training.recipe.simulated import candidates_per_mb, simulated_sample
from somacall.training.settings import TrainingSettings
from somacall.training.tensorize import Share, tensorize

# At scale 1: simulated samples of a platform, and samples from each of its real sources.
SAMPLES = {
    "illumina": {"aligned": 20, "direct": 100, "thinned": 24, "complex": 3, "unstable": 3},
    "hifi": {"aligned": 8, "direct": 40, "thinned": 16, "complex": 3, "unstable": 3},
    "ont": {"aligned": 10, "direct": 50, "thinned": 48, "complex": 12, "unstable": 0},
}
_SMALL_KB = 5  # a smaller source has an allele or two, and gives a quarter as many samples
# Long reads give many times more artifacts than variants.
_ARTIFACTS_KEPT = {"illumina": 1.0, "hifi": 0.6, "ont": 0.4}
_SIMULATED_ARTIFACTS = 0.25  # their weight: drawn widely, they are several times as common as in real reads
# Lower floors send thousands of long-read indels a Mb to the networks, which do not rescue them.
_LEAST_FLOOR = 0.002
_FOLDED = ("illumina", "hifi")  # no Nanopore library is trained on


@dataclass(frozen=True)
class _Sample:
    platform: str
    origin: str
    seed: int
    seeds: int
    source: Library | None = None

    def folder(self, work: Path) -> Path:
        if self.source:
            return work / self.platform / f"fold{self.source.fold}" / f"{self.source.name}.{self.origin}{self.seed}"
        return work / self.platform / "simulated" / f"{self.origin}{self.seed}"


def _samples(platform: str, real: list[Library], scale: float) -> list[_Sample]:
    samples = []
    for source in (source for source in real if source.platform == platform):
        for origin in ("thinned", "complex", "unstable"):
            seeds = int(SAMPLES[platform][origin] * scale / (4 if source.kb < _SMALL_KB else 1))
            samples += [_Sample(platform, origin, seed, seeds, source) for seed in range(seeds)]
    for first, origin in ((100_000, "aligned"), (200_000, "direct")):
        seeds = round(SAMPLES[platform][origin] * scale)
        samples += [_Sample(platform, origin, first + seed, seeds) for seed in range(seeds)]
    return samples


def _examples(data: Path, work: Path, sample: _Sample) -> Counter[str]:
    if (sample.folder(work) / "examples.json").exists():
        return Counter()
    logging.getLogger("somacall").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        if sample.source and sample.origin == "thinned":
            scan, labels = thinned_sample(sample.source, work, sample.seed, sample.seeds, Path(scratch))
        elif sample.source:
            scan, labels = written_sample(sample.source, work, sample.origin, sample.seed, sample.seeds, Path(scratch))
        else:
            aligned = sample.origin == "aligned"
            scan, labels = simulated_sample(data, sample.platform, aligned, sample.seed, Path(scratch))
            labels = replace(
                labels, artifact_share=Share(_ARTIFACTS_KEPT[sample.platform], _SIMULATED_ARTIFACTS), imaged=0.6
            )
        counts = tensorize(make_plan(scan), labels, sample.folder(work))
    return Counter({f"{sample.platform} {sample.origin} {name}": count for name, count in counts.items()})


def finish_card(bundle: Bundle) -> None:
    floors = {kind: max(floor, _LEAST_FLOOR) for kind, floor in bundle.card["floors"].items()}
    rates, metrics = candidates_per_mb(), bundle.card["metrics"]
    artifacts = {kind: round(rate * metrics[kind]["artifacts_per_mutation"], 1) for kind, rate in rates["wgs"].items()}
    shipped = {"floors": floors, "prior_per_mb": rates, "artifacts_per_mb": artifacts, "made_by": "make models"}
    write_card(bundle.folder, bundle.card | shipped)


def _train(job: tuple[list[Path], Path, TrainingSettings]) -> None:
    from somacall.training.fitting import train_bundle

    logging.basicConfig(format=f"%(asctime)s {job[2].name} %(message)s", force=True)
    logging.getLogger("somacall").setLevel(logging.INFO)
    finish_card(train_bundle(*job))


@click.command()
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), required=True, help="The public reads and references."
)
@click.option("--work", type=click.Path(path_type=Path), required=True, help="Examples are kept here, and reused.")
@click.option("--platform", "platforms", type=click.Choice(list(PLATFORMS)), multiple=True, default=list(SAMPLES))
@click.option("--scale", type=float, default=1.0, help="Multiplies the number of samples.")
@click.option("--steps", type=int, default=2500, help="Of each network; 0 only writes the examples.")
@click.option("--fold-steps", type=int, default=800, help="The same for WORK/folds, which each lack half the people.")
@click.option("--batch-size", type=int, default=256)
@click.option("--threads", type=int, default=os.cpu_count())
@click.option("--outdir", type=click.Path(path_type=Path), required=True)
def main(
    data: Path, work: Path, platforms: tuple[str, ...], scale: float, steps: int, fold_steps: int, batch_size: int,
    threads: int, outdir: Path,
) -> None:  # fmt: skip
    """Thin real libraries and simulate samples, tensorize them, and train a bundle for each platform."""
    real = [source for source in sources(data, work) if source.platform in platforms]
    samples = [sample for platform in platforms for sample in _samples(platform, real, scale)]
    for source in real:
        prepare(source, work)
    with ProcessPoolExecutor(threads, multiprocessing.get_context("fork")) as pool:
        counts: Counter[str] = sum(pool.map(partial(_examples, data, work), samples), Counter())
    for name in sorted(counts):
        click.echo(f"{name}: {counts[name]}")
    common = TrainingSettings(batch_size=batch_size, validation_share=0.35, threads=max(threads // len(platforms), 1))
    jobs = [
        ([work / platform], outdir / platform, replace(common, name=f"somacall-{platform}", steps=steps))
        for platform in platforms
        if steps
    ]
    jobs += [
        (
            [work / platform / "simulated", work / platform / f"fold{1 - fold}"],
            work / "folds" / f"fold{fold}" / platform,
            replace(common, name=f"somacall-{platform}-without-fold{fold}", steps=fold_steps),
        )
        for platform in platforms
        for fold in (0, 1)
        if fold_steps and platform in _FOLDED
    ]
    with ProcessPoolExecutor(min(threads, max(len(jobs), 1)), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_train, jobs))
