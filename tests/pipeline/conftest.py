import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Without these, everything seems to work but -resume reruns every task.
OPENED = (
    "java.lang java.io java.nio java.net java.util java.util.concurrent.locks java.util.concurrent.atomic "
    "java.nio.file.spi sun.nio.ch sun.nio.fs"
)


@dataclass
class Run:
    output: str
    tasks: list[dict[str, str]]  # the trace
    outdir: Path

    @property
    def manifest(self):
        return json.loads((self.outdir / "manifest.json").read_text())

    def commands(self, process):
        """The scripts of its tasks, by their tags."""
        found = (task for task in self.tasks if task["name"].split(" ")[0].endswith(process))
        work = self.outdir.parent / "work"
        return {
            task["name"].partition(" ")[2].strip("()"): next(work.glob(f"{task['hash']}*/.command.sh")).read_text()
            for task in found
        }

    def states(self, process):
        return sorted(task["status"] for task in self.tasks if task["name"].split(" ")[0].endswith(process))


@pytest.fixture(scope="session")
def parameters():
    groups = json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
    return {name: rule for group in groups for name, rule in group["properties"].items()}


@pytest.fixture(scope="session")
def engine():
    """The command of the real Nextflow: the one on PATH, or the one that `make test` fetches."""
    jars = ROOT / ".cache/nextflow/lib"
    if shutil.which("nextflow"):
        return ["nextflow"]
    if shutil.which("java") and jars.is_dir():
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED.split()]
        quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        return ["java", *opens, *quick, "-cp", f"{jars}/*", "nextflow.cli.Launcher"]
    (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nextflow, or Java and Maven for `make test`")


@pytest.fixture(scope="session")
def nextflow(engine):
    """Run Nextflow in a folder. A sitecustomize.py in that folder's `tools` runs before each task's script."""

    def run(folder, *arguments):
        paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": folder / "tools"}
        paths = {name: os.pathsep.join(filter(None, [str(path), os.getenv(name)])) for name, path in paths.items()}
        offline = {"NXF_OFFLINE": "true", "NXF_DISABLE_CHECK_LATEST": "true", "NXF_ANSI_LOG": "false"}
        offline["NXF_PLUGINS_DEFAULT"] = "false"  # else a cloud profile cannot even be parsed without its plugin
        return subprocess.run(
            [*engine, *map(str, arguments)], cwd=folder, env=os.environ | offline | paths,
            text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL, timeout=900,
        )  # fmt: skip

    return run


@pytest.fixture(scope="session")
def pipeline(nextflow):
    """Run the pipeline from a folder, into its `results`. It must succeed, or with `fails=True` must not."""

    def run(folder, *arguments, fails=False):
        trace = folder / "trace.tsv"
        trace.unlink(missing_ok=True)
        result = nextflow(folder, "run", ROOT, "-with-trace", trace, *arguments)
        assert (result.returncode != 0) == fails, result.stdout
        tasks = list(csv.DictReader(trace.read_text().splitlines(), delimiter="\t")) if trace.exists() else []
        return Run(result.stdout, tasks, folder / "results")

    return run
