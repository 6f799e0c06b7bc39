import json

import pysam
import pytest

from somacall.cli.main import somacall as command
from tests.builders import Genome


class Result:
    def __init__(self, folder, sample="s"):
        self.folder, self.vcf = folder, folder / f"{sample}.vcf.gz"
        self.summary = json.loads((folder / f"{sample}.summary.json").read_text())
        with pysam.VariantFile(str(self.vcf)) as file:
            self.header, self.records = file.header, {(r.start, r.ref, r.alts[0]): r for r in file}
        self.lines = [str(record) for record in self.records.values()]
        self.passed = [allele for allele, record in self.records.items() if "PASS" in record.filter]

    def filters(self, allele):
        return set(self.records[allele].filter)

    def counts(self, allele, sample=0):
        values = self.records[allele].samples[sample]
        return values["DP"], *values["AD"]


def run(*arguments):
    """A command in this process, so that its errors arrive as exceptions."""
    command.main([str(argument) for argument in arguments], standalone_mode=False)


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path)


@pytest.fixture
def call(tmp_path):
    def call(genome, reads, *options, sample="s"):
        tumor = genome.bam(reads) if isinstance(reads, list) else reads
        inputs = ["--tumor", tumor, "--fasta", genome.fasta, "--no-germline-resource"]
        run("call", *inputs, f"--sample={sample}", "--threads", 1, "--outdir", tmp_path / "out", *options)
        return Result(tmp_path / "out")

    return call


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A small simulated pair for each platform."""
    folders = {}

    def simulated(platform):
        if platform not in folders:
            folders[platform] = tmp_path_factory.mktemp(platform)
            sizes = ["--length", 240_000, "--contigs", 2, "--depth", 40, "--normal-depth", 25]
            variants = ["--mutations-per-mb", 250, "--unlisted-per-mb", 0]
            run("simulate", "--platform", platform, *sizes, *variants, "--outdir", folders[platform])
        return folders[platform]

    return simulated
