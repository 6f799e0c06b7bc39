"""The configuration that Nextflow resolves for each executor. Nothing here reaches a cloud."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

from somacall import __version__

ROOT = Path(__file__).parents[2]
AWS, GOOGLE, AZURE, SLURM = (
    "awsbatch,docker",
    "gpu,googlebatch,podman",
    "azurebatch,singularity",
    "gpu,slurm,apptainer,python",
)


@pytest.fixture(scope="module")
def resolved(tmp_path_factory, nextflow):
    @cache
    def resolve(profiles):
        result = nextflow(tmp_path_factory.mktemp("config"), "config", "-flat", "-profile", profiles, ROOT)
        assert result.returncode == 0, result.stdout
        settings = re.findall(r"^(\S+) = (.*(?:\n[ }].*)*)", result.stdout, re.MULTILINE)
        return {key.replace("'", ""): value.strip("'") for key, value in settings}

    return resolve


@pytest.mark.parametrize(
    ("profiles", "executor", "runtime"),
    [
        (AWS, "awsbatch", "docker"),
        (GOOGLE, "google-batch", "podman"),
        (AZURE, "azurebatch", "singularity"),
        (SLURM, "slurm", "apptainer"),
    ],
)
def test_profiles_combine_and_agree_with_the_schema_and_the_package(resolved, parameters, profiles, executor, runtime):
    config = resolved(profiles)
    assert (config["process.executor"], config[f"{runtime}.enabled"]) == (executor, "true")
    preset = {key[7:]: value for key, value in config.items() if re.fullmatch(r"params\.\w+", key)}
    assert preset.keys() <= parameters.keys()
    assert {name: value for name, value in preset.items() if value != "null" and name != "genomes"} == {
        name: json.dumps(rule["default"]).strip('"') for name, rule in parameters.items() if "default" in rule
    }
    assert config["manifest.version"] == __version__ and config["process.ext.images"].endswith(f":{__version__}")
    assert (ROOT / "conf/containers.config").read_text().count(f"{__version__}.sif") == 1


def test_slurm_asks_for_a_gpu(resolved):
    assert "--gres=gpu:1" in resolved(SLURM)["process.withName:FIT_MODEL.clusterOptions"]
    assert "bin/activate" in resolved(SLURM)["process.beforeScript"]


def test_aws_retries_spot_machines_and_lends_its_driver(resolved):
    config = resolved(AWS)
    assert config["aws.batch.maxSpotAttempts"] == "5" and config["aws.batch.cliPath"].endswith("/bin/aws")
    assert "'awsbatch': 1" in config["process.withLabel:process_gpu.accelerator"]
    assert "NVIDIA_DRIVER_CAPABILITIES=utility,compute" in (ROOT / "containers/Dockerfile").read_text()


def test_google_runs_every_task_as_root_and_finds_its_driver(resolved):
    config = resolved(GOOGLE)
    assert config["google.batch.maxSpotAttempts"] == "5"
    options = {key: value for key, value in config.items() if key.endswith("containerOptions")}
    assert options.pop("process.containerOptions") == config["process.ext.container_user"] == "--user root"
    assert all("task.ext.container_user" in value for value in options.values())
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in (ROOT / "containers/Dockerfile").read_text()


def test_azures_pool_fits_every_retry_and_does_not_outlive_the_run(resolved):
    config = resolved(AZURE)
    for setting in ("autoPoolMode", "deletePoolsOnCompletion", "pools.auto.autoScale"):
        assert config[f"azure.batch.{setting}"] == "true"
    assert "workflow.runName" in config["process.resourceLabels"]
    cores = int(re.fullmatch(r"Standard_E(\d+)ds_v\d", config["azure.batch.pools.auto.vmType"])[1])
    assert max(int(value) for key, value in config.items() if key.endswith(".cpus")) == cores
    # The E series has 8 GB a core. Each request is a sum of sizes, times the attempt.
    requests = [
        re.findall(r"(\d+)\.GB( \* task\.cpus)?", text) for key, text in config.items() if key.endswith(".memory")
    ]
    largest = max(sum(int(size) * (cores if per_core else 1) for size, per_core in sizes) for sizes in requests)
    assert 0 < largest * (int(config["process.maxRetries"]) + 1) <= 8 * cores


def test_a_genomes_vcfs_can_be_indexed_and_it_has_genes(resolved):
    genome = " ".join(value for key, value in resolved(AWS).items() if key.startswith("params.genomes"))
    *vcfs, genes = re.findall(r"https://[\w./-]+", genome)
    assert len(vcfs) == 4 and all(address.endswith(".vcf.gz") for address in vcfs) and genes.endswith(".gtf.gz")
