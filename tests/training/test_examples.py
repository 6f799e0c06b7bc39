import json

import numpy as np
import pytest
import torch

from benchmarks.made_up_examples import made_up_table, write_made_up
from somacall.errors import InputError
from somacall.evidence.encoding import ImageShapes
from somacall.training.descent import Sampler
from somacall.training.examples import ExampleFolders, ExampleWriter
from somacall.training.loading import Loader
from somacall.training.settings import TrainingSettings
from somacall.training.splits import FIT, TEST, VALIDATION, split
from tests.builders import Genome
from tests.calling.conftest import run


def numbered(folder, first):
    """100 examples in several shards. Each one's number is its weight and fills its arrays."""
    with ExampleWriter(folder, "ont", ImageShapes((4, 6), (4, 8)), shard_bytes=20_000) as writer:
        for start in range(first, first + 100, 10):
            number = np.arange(start, start + 10, dtype=np.uint8)
            imaged = number % 3 == 0
            pileups, images = np.resize(number, (32, 33, 10)).T, np.resize(number, (5, 6, 4, 10)).T[imaged]
            writer.add("snv", made_up_table(10, start).assign(weight=number), pileups, images, imaged)
    return folder


def test_rows_of_many_shards_and_folders_stay_with_their_arrays(tmp_path):
    numbered(tmp_path / "a", 0), numbered(tmp_path / "deeper/b", 100), numbered(tmp_path / ".partial-c", 100)
    folders = ExampleFolders([tmp_path, tmp_path / "a"])
    found = folders.read("snv")
    assert len(found.table) == 200 and len(folders.read("indel").table) == 0
    rows = found.table.sample(500, replace=True, random_state=1)
    assert (rows["weight"].to_numpy() == found.pileups[rows["pileup_row"].to_numpy()].T).all()
    rows = rows[rows["imaged"]]
    assert (rows["weight"].to_numpy() == found.images[rows["image_row"].to_numpy()].T).all()


@pytest.mark.parametrize("resident", [False, True])
def test_both_ways_of_loading_give_the_rows_asked_for(tmp_path, resident):
    found = ExampleFolders([numbered(tmp_path, 0)]).read("snv")
    rows = np.arange(99, 0, -2)
    loader = Loader(found.pileups, rows, np.float32(rows[:, None]), rows > 50, torch.device("cpu"), resident)
    blocks = [np.array([3, 3, 49, 0]), np.array([7, 8, 9])]
    pileups, features, label = map(torch.cat, zip(*loader.batches(blocks, 2), strict=True))
    expected = rows[np.concatenate(blocks)]
    assert pileups[:, 5, 5].tolist() == features[:, 0].tolist() == expected.tolist()
    assert label.tolist() == (expected > 50).tolist()


def test_a_rerun_leaves_no_stale_shard_in_use_and_a_failure_no_manifest(tmp_path):
    write_made_up(numbered(tmp_path, 0), 5, 1)
    assert len(ExampleFolders([tmp_path]).read("snv").table) == 5
    with pytest.raises(ValueError, match="do not fit"), ExampleWriter(tmp_path, "ont") as writer:
        writer.add("snv", made_up_table(3, 1), np.zeros((2, 33, 32), np.uint8))
    with pytest.raises(InputError, match="somacall tensorize"):
        ExampleFolders([tmp_path])


def test_examples_that_do_not_fit_are_refused(tmp_path):
    ont, hifi = numbered(tmp_path / "a", 0), write_made_up(tmp_path / "b", 5, 1, platform="hifi")
    with pytest.raises(InputError, match="platform hifi, and others have ont"):
        ExampleFolders([ont, hifi])
    shard = hifi / "snv-00000.pileups.npy"
    shard.write_bytes(shard.read_bytes()[:500])
    with pytest.raises(InputError, match="cut short"):
        ExampleFolders([hifi]).read("snv").pileups[np.arange(1)]
    manifest = ont / "examples.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"encoder": 0}))
    with pytest.raises(InputError, match="made for encoder 0"):
        ExampleFolders([ont])


def test_hard_negatives_are_all_kept_and_weigh_more(tmp_path):
    genome = Genome(tmp_path)
    true, hard, _ = snvs = [genome.snv(pos) for pos in (1000, 1300, 1600)]
    inputs = ["--tumor", genome.bam(genome.tiling(900, 1700, 40, [(snvs, 0.3)])), "--fasta", genome.fasta]
    inputs += ["--truth", genome.vcf([true], "truth.vcf"), "--germline", genome.vcf([genome.snv(50)]), "--threads", 1]
    named = ["--hard-negatives", genome.vcf([true, hard], "hard.vcf")]

    def examples(name, *options):
        run("tensorize", *inputs, *options, "--outdir", tmp_path / name)
        table = ExampleFolders([tmp_path / name]).read("snv").table
        assert np.isfinite(table[["count_odds", "expected_errors"]]).all(axis=None)
        return list(zip(table["real"], table["weight"], strict=True))

    assert examples("plain") == [(True, 1), (False, 1), (False, 1)]
    assert examples("named", *named) == [(True, 1), (False, 10), (False, 1)]
    assert examples("only", *named, "--keep-artifacts", 1e-6) == [(True, 1), (False, 10)]


def test_the_split_keeps_groups_whole_holds_out_contigs_and_caps_types():
    table = made_up_table(5000, 1).assign(cancer_type=np.where(np.arange(5000) % 10, "colon", "thyroid"))
    parts = split(table, TrainingSettings(hold_out=("2",), cap_per_type=2000))
    assert parts["cancer_type"].value_counts().to_dict() == {"colon": 2000, "thyroid": 500}
    assert parts.groupby("group")["role"].nunique().max() == 1
    assert ((parts["role"] == TEST) == (parts["chrom"] == "chr2")).all()
    assert (parts["role"] == VALIDATION).sum() / (parts["role"] == FIT).sum() == pytest.approx(0.25, abs=0.05)


def test_batches_balance_the_classes_and_follow_the_weights():
    label, chance = np.arange(100) < 4, np.array([3.0, 1, 0, 0, *[1] * 95, 0])
    drawn = np.bincount(Sampler(label, chance).draw(8000, 1), minlength=100)
    assert drawn[:4] == pytest.approx([3000, 1000, 0, 0], abs=2)
    assert drawn[99] == 0
