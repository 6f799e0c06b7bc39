import numpy as np
import pytest

from benchmarks.forest import made_up_candidates, write_calls, write_evidence
from somacall.cli.main import somacall as command
from somacall.errors import InputError
from somacall.models.bundle import load_bundle
from somacall.models.final import model_log_odds, sample_medians
from somacall.models.metrics import measure
from somacall.models.odds import expit


@pytest.fixture(scope="module")
def shipped():
    return load_bundle(None, "illumina")


def forest(outdir, *samples, more=()):
    words = [word for evidence, truth in samples for word in ("--evidence", evidence, "--truth", truth)]
    words += ["--trees", 12, "--folds", 3, "--threads", 1, "--outdir", outdir, *more]
    command.main(["forest", *map(str, words)], standalone_mode=False)
    return load_bundle(outdir, "illumina")


def real_probability(bundle, table):
    return expit(model_log_odds(bundle, table, sample_medians(table)))


def test_the_forest_learns_what_the_networks_miss_and_only_it_changes(tmp_path, shipped):
    samples = [write_evidence(tmp_path / f"s{seed}", made_up_candidates(800, seed, 0.3), shipped) for seed in (1, 2)]
    new = forest(tmp_path / "new", *samples, more=["--group-by", "sample"])
    assert new.scan_checksum == shipped.scan_checksum and new.checksum != shipped.checksum
    assert new.card["checksums"]["indel.forest.safetensors"] == shipped.card["checksums"]["indel.forest.safetensors"]
    unseen = made_up_candidates(1000, 3, 0.3)
    probability = real_probability(new, unseen)
    assert measure(unseen["real"], probability, None)["roc_auc"] > 0.82
    metrics = new.card["metrics"]["snv"]["forest"]
    assert metrics["folds"] == 2 and metrics["cross_validated"]["final"]["kappa"] > 0.4
    assert {"alt_bq", "bq_z", "confirmed"} < set(list(metrics["information_gain"])[:10])
    assert (new.folder / "forest_curves.png").stat().st_size > 0
    eager = forest(tmp_path / "eager", *samples, more=["--group-by", "sample", "--miss-cost", 10])
    assert real_probability(eager, unseen).mean() > probability.mean() + 0.2


@pytest.fixture(scope="module")
def good(tmp_path_factory, shipped):
    """A bundle whose forest has learned the made-up chemistry."""
    folder = tmp_path_factory.mktemp("good")
    return forest(folder / "bundle", write_evidence(folder / "many", made_up_candidates(4000, 1, 0.3), shipped))


@pytest.mark.parametrize(("count", "shuffled"), [(80, False), (1000, True)], ids=["few", "shuffled"])
def test_a_worse_forest_is_refused(tmp_path, good, caplog, count, shuffled):
    table = made_up_candidates(count, 2, 0.3)
    if shuffled:
        table["real"] = np.random.default_rng(0).permutation(table["real"])
    with pytest.raises(InputError, match="no bundle was written"):
        forest(tmp_path / "new", write_evidence(tmp_path / "s", table, good), more=["--model", good.folder])
    assert not (tmp_path / "new").exists()
    assert ("Too few held-out snv examples" in caplog.text) == (count < 200)


def test_a_forest_is_not_compared_on_a_sample_that_its_base_was_fitted_on(tmp_path, good, caplog):
    sample = write_evidence(tmp_path / "many", made_up_candidates(80, 2, 0.3), good)
    new = forest(tmp_path / "new", sample, more=["--model", good.folder])
    assert new.card["forest_training"]["against_base"] == {} and "cannot be compared" in caplog.text


def test_what_may_be_germline_is_never_an_artifact(tmp_path, shipped):
    table = made_up_candidates(400, 1, 0).assign(real=np.arange(400) % 4 == 0, normal_depth=30, normal_alt=0)
    table["gc"] += 8 * table["real"]  # a forest that learns nothing is refused
    false = table.index[~table["real"]]
    table.loc[false[:20], "population_af"] = 0.3
    table.loc[false[20:30], "normal_alt"] = 15
    table.loc[false[30:35], ["normal_depth", "fraction", "pileup"]] = 0, 0.5, 0.99
    table.loc[[0, false[40]], "pileup"] = np.nan
    sample = write_evidence(tmp_path / "s", table, shipped)
    counts = {"sample": "s", "real": 99, "artifacts": 264, "unlabelled": 35, "truth_not_scored": 1}
    assert forest(tmp_path / "new", sample).card["forest_training"]["fitted_on"] == [counts]
    artifacts = write_calls(tmp_path / "false.vcf", table.loc[false[100::4]])
    named = forest(tmp_path / "new", sample, more=["--artifacts", artifacts])
    assert named.card["forest_training"]["fitted_on"] == [counts | {"artifacts": 50, "unlabelled": 249}]


def test_each_sample_may_have_its_own_regions(tmp_path, shipped):
    table = made_up_candidates(400, 1, 0).assign(real=np.arange(400) % 2 == 0)
    table["gc"] += 8 * table["real"]
    samples, regions = [write_evidence(tmp_path / name, table, shipped) for name in "ab"], []
    for name, rows in (("a", table), ("b", table[:100])):
        (tmp_path / f"{name}.bed").write_text("".join(f"{r.chrom}\t{r.pos}\t{r.pos + 1}\n" for r in rows.itertuples()))
        regions += ["--regions", tmp_path / f"{name}.bed"]
    fitted = forest(tmp_path / "new", *samples, more=regions).card["forest_training"]["fitted_on"]
    assert [counts["real"] for counts in fitted] == [200, 50]


def test_labels_and_evidence_that_do_not_fit_are_refused(tmp_path, shipped):
    table = made_up_candidates(100, 1, 0.5)
    evidence, truth = write_evidence(tmp_path / "s", table, shipped)
    with pytest.raises(InputError, match="100 real and 0 false snv candidates"):
        forest(tmp_path / "new", (evidence, write_calls(tmp_path / "all.vcf", table)))
    with pytest.raises(InputError, match="0 real and 0 false snv candidates"):
        forest(tmp_path / "new", (evidence, truth), more=["--fractions", 0.9, 1])
    with pytest.raises(InputError, match="one sample"):
        forest(tmp_path / "new", (evidence, truth), more=["--group-by", "sample"])
    truth.write_text(truth.read_text().replace("\tA\tT", "\tG\tT"))
    with pytest.raises(InputError, match="another assembly"):
        forest(tmp_path / "new", (evidence, truth))
    description = evidence / "scan.json"
    description.write_text(description.read_text().replace(shipped.scan_checksum, "other"))
    with pytest.raises(InputError, match="scanned with other networks"):
        forest(tmp_path / "new", (evidence, truth))
    assert not (tmp_path / "new").exists()
