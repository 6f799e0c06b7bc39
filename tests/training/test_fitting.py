"""One small bundle is trained, and then used in every way."""

import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.made_up_examples import write_made_up
from somacall.errors import InputError
from somacall.evidence.encoding import FEATURE_NAMES, FLANK, KINDS, PAPER_IMAGES, ImageShapes
from somacall.models.attribution import image_attribution, pileup_attribution
from somacall.models.bundle import load_bundle
from somacall.models.final import model_log_odds, sample_medians
from somacall.models.metrics import measure
from somacall.models.networks import build_network
from somacall.models.odds import expit
from somacall.models.scoring import Scorer
from somacall.models.sizes import SIZES, Size
from somacall.models.weights import load_network
from somacall.training.descent import Descent, Sampler, Schedule
from somacall.training.examples import ExampleFolders
from somacall.training.fitting import train_bundle
from somacall.training.loading import Loader
from somacall.training.settings import TrainingSettings
from somacall.training.splits import FIT, split

TINY = Size(((8, 2, 1),), 1, 11, (8,), (32,), 2, ((4,), (8,)), (4,), ((8,),), (8,))
SHAPES = ImageShapes((8, 8), (8, 10))
SETTINGS = TrainingSettings("toy", "tiny", steps=60, batch_size=64, learning_rate=0.02, trees=10, device="cpu")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_made_up(folder / "examples", 2000, 1, SHAPES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SIZES, "tiny", TINY)
        return train_bundle([folder / "examples"], folder / "bundle", replace(SETTINGS, hold_out=("chr4",)))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    folders = ExampleFolders([write_made_up(tmp_path_factory.mktemp("unseen"), 600, 9, SHAPES)])
    found = {kind: folders.read(kind) for kind in KINDS}
    return {
        kind: (
            e.table,
            e.table[list(FEATURE_NAMES)].to_numpy(),
            *(s[np.arange(s.shape[0])] for s in (e.pileups, e.images)),
        )
        for kind, e in found.items()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_the_cascade_learns_and_each_stage_adds_to_the_last(bundle, unseen, kind):
    (table, features, pileups, images), scorer = unseen[kind], Scorer(pickle.loads(pickle.dumps(bundle)))
    table = table.assign(screen=scorer.screen(kind, features), image=np.float32("nan"))
    table[["affirmative", "negational", "pileup"]] = scorer.pileup(kind, pileups, features)
    table.loc[table["imaged"], "image"] = scorer.image(kind, images)
    table["final"] = expit(model_log_odds(bundle, table, sample_medians(table)))
    found = {name: measure(table["real"], table[name], None) for name in ("screen", "negational", "pileup", "final")}
    assert found["final"]["roc_auc"] > found["screen"]["roc_auc"] > 0.85
    assert found["negational"]["roc_auc"] < 0.15
    assert found["final"]["log_loss"] < found["pileup"]["log_loss"]
    imaged = table[table["imaged"]]
    assert measure(imaged["somatic"], imaged["image"], None)["roc_auc"] > 0.9
    skipped = table.assign(pileup=np.nan)
    assert expit(model_log_odds(bundle, skipped, sample_medians(table))) == pytest.approx(table["screen"], abs=1e-5)
    metrics = bundle.card["metrics"][kind]
    assert metrics["screen"]["share_under_floor"]["real"] <= 0.002
    assert metrics["held_out_contigs"]["final"]["roc_auc"] > 0.9
    assert len(pd.read_csv(bundle.folder / "curves.tsv", sep="\t")) == 60
    assert not (bundle.folder / "checkpoints").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_scores_match_pytorch_and_do_not_depend_on_the_batch(bundle, unseen, kind):
    (_, features, pileups, images), scorer = unseen[kind], Scorer(bundle)
    scores, of_images = scorer.pileup(kind, pileups, features), scorer.image(kind, images)
    for name, inputs, got in (("affirmative", (pileups, features), scores[:, 0]), ("image", (images,), of_images)):
        expected = load_network(bundle, kind, name)(*map(torch.tensor, inputs)).sigmoid()
        assert got == pytest.approx(expected.detach().numpy(), abs=1e-5)
    for count in (0, 1, 7, 8, 9, 100):
        rows = np.random.default_rng(count).choice(len(images), count)
        assert (scorer.pileup(kind, pileups[rows], features[rows]) == scores[rows]).all()
        assert (scorer.image(kind, images[rows]) == of_images[rows]).all()
        assert (scorer.screen(kind, features[rows]) == scorer.screen(kind, features)[rows]).all()


def test_features_far_outside_training_count_as_its_extremes(bundle, unseen):
    pileups, scorer = unseen["snv"][2][:1], Scorer(bundle)
    far, infinite, missing = (
        scorer.pileup("snv", pileups, np.full((1, len(FEATURE_NAMES)), value)) for value in (50, np.inf, np.nan)
    )
    assert (far == infinite).all() and np.isfinite(missing).all()


def test_attributions_point_at_the_signal(bundle, unseen):
    table, features, pileups, images = unseen["snv"]
    row = int(table["real"].idxmax())
    pileup = pileups[row].copy()
    pileup[FLANK, :8] = 120
    of_tensor, of_features = pileup_attribution(bundle, "snv", pileup, features[row])
    assert of_features.shape == features[row].shape
    assert of_tensor.sum(axis=1).argmax() == FLANK
    of_image = image_attribution(bundle, "snv", images[table["somatic"][table["imaged"]]][0])
    assert of_image.shape == images[0].shape
    assert np.abs(of_image[:5, 1:5]).mean() > np.abs(of_image).mean()


def test_fine_tuning_starts_from_the_bundle_and_keeps_what_it_has_no_examples_for(bundle, tmp_path, somacall):
    examples = write_made_up(tmp_path / "examples", 5000, 5, kinds=["snv"])
    options = {"examples": examples, "fine-tune": bundle.folder, "outdir": tmp_path / "tuned", "threads": 1}
    options |= {"steps": 10, "batch-size": 32, "trees": 10}
    log = somacall("train", "--device=cpu", *(f"--{name}={value}" for name, value in options.items())).stderr
    assert "Training on cpu" in log and "leaked" not in log
    tuned = load_bundle(tmp_path / "tuned", "illumina")
    changed = {name for name, checksum in bundle.card["checksums"].items() if tuned.card["checksums"][name] != checksum}
    assert changed == {name for name in bundle.card["checksums"] if name.startswith("snv") and "image" not in name}
    before, after = (one.arrays("snv", "affirmative")["head.0.weight"] for one in (bundle, tuned))
    assert 0 < np.abs(after - before).max() < 0.02
    assert tuned.card["training"]["fine_tuned_from"]["checksum"] == bundle.checksum
    assert tuned.image_shapes == SHAPES and tuned.scan_checksum != bundle.scan_checksum
    with pytest.raises(InputError, match="for illumina reads, not ont"):
        train_bundle([write_made_up(tmp_path / "ont", 5, 1, platform="ont")], tmp_path, SETTINGS, bundle.folder)


@pytest.mark.parametrize("everywhere", [False, True], ids=["in_the_fitted_groups", "everywhere"])
def test_fine_tuning_on_shuffled_labels_is_refused(bundle, tmp_path, caplog, everywhere):
    examples = write_made_up(tmp_path / "examples", 1000, 5, kinds=["snv"])
    shard = examples / "snv-00000.parquet"
    table = pd.read_parquet(shard)
    rows = (split(table, SETTINGS)["role"] == FIT).sort_index() | everywhere
    table.loc[rows, "real"] = np.random.default_rng(0).permutation(table.loc[rows, "real"])
    table.to_parquet(shard)
    with pytest.raises(InputError, match="no bundle was written"):
        train_bundle([examples], tmp_path / "out", replace(SETTINGS, learning_rate=0.1), bundle.folder)
    assert not (tmp_path / "out/card.json").exists()
    assert "Too few held-out snv examples" in caplog.text


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    found = ExampleFolders([write_made_up(tmp_path, 100, 1)]).read("snv")
    label, features = found.table["real"].to_numpy(), found.table[list(FEATURE_NAMES)].to_numpy()
    loader = Loader(found.pileups, np.arange(100), features, label, torch.device("cpu"))

    def descend(checkpoint, seed):
        torch.manual_seed(seed)
        network = build_network("snv", "negational", TINY, None, len(FEATURE_NAMES))
        network.standardizer.adapt(features, rescale=True)
        descent = Descent(network, loader, Schedule(20, 16, 0.01, None, 1), tmp_path / checkpoint, negated=True)
        return descent.run(Sampler(label, np.ones(100)), np.arange(50)).curve, network.state_dict()

    curve, weights = descend("whole", 1)
    step = Descent._step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Descent, "_step", lambda self, *batch: 1 / 0 if self.progress.step == 11 else step(self, *batch))
        descend("stopped", 1)
    resumed_curve, resumed = descend("stopped", 2)
    assert resumed_curve == curve
    assert all(torch.equal(resumed[name], weights[name]) for name in weights)


@pytest.mark.parametrize(
    ("real_share", "settings", "cause"),
    [
        (0, SETTINGS, "0 real alleles and 200 artifacts, and training needs both"),
        (0.02, SETTINGS, "10 of each class"),
        (0.5, replace(SETTINGS, hold_out=("chr9",)), "no example lies on chr9"),
    ],
)
def test_examples_that_cannot_train_are_refused_before_any_work(tmp_path, real_share, settings, cause):
    with pytest.raises(InputError, match=cause):
        train_bundle([write_made_up(tmp_path, 200, 1, real_share=real_share)], tmp_path / "out", settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer than this somacall's"),
        ({"encoder": 99}, "made for encoder 99"),
        ({"features": ["depth"]}, "other features"),
        ({"platform": "hifi"}, "for hifi reads, not illumina"),
        ({"checksums": {}}, "its checksum is not"),
        ("snv.image.onnx", "its checksum is not"),
        ("card.json", "damaged"),
    ],
)
def test_a_bundle_that_does_not_fit_is_refused(bundle, tmp_path, change, cause):
    folder = shutil.copytree(bundle.folder, tmp_path / "copy")
    if isinstance(change, dict):
        (folder / "card.json").write_text(json.dumps(bundle.card | change))
    else:
        (folder / change).write_bytes((folder / change).read_bytes()[:-9])
    with pytest.raises(InputError, match=cause):
        load_bundle(folder, "illumina")


def test_calling_imports_no_training_library():
    modules = ", ".join(f"somacall.models.{name}" for name in ("scoring", "final", "count_odds", "mutation_rate"))
    check = f"import sys, {modules}; sys.exit(bool({{'torch', 'sklearn', 'onnxruntime'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_paper_size_reaches_varnets_network():
    with torch.device("meta"):
        network = build_network("snv", "image", SIZES["paper"], PAPER_IMAGES, len(FEATURE_NAMES))
    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(3.5e6, rel=0.1)
