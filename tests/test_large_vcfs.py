"""A genome's VCF is worked through in blocks, and gives what it would give in one."""

import gzip

import numpy as np
import pytest

from somacall.cli.main import somacall
from somacall.formats import text, vcf
from tests.builders import Genome, random_bases


@pytest.mark.parametrize("command", ["compare", "compare --match haplotype", "refilter apply"])
def test_the_size_of_a_block_changes_nothing(command, tmp_path, monkeypatch):
    rng, genome = np.random.default_rng(1), Genome(tmp_path, random_bases(9000))
    kinds = genome.snv, lambda at: genome.deletion(at, 2), lambda at: (at, genome.bases[at : at + 3], "GTG")
    variants = [kinds[at % 3](at) for at in range(20, 8900, 20)]
    truth = genome.vcf([(*one, "AF=0.2") for one in variants[::3]], "truth.vcf")
    calls = genome.vcf([(*one, f"QD={rng.integers(1, 9)};FS=3") for one in variants], "calls.vcf")
    calls.write_text(
        "".join(line.replace("PASS", rng.choice(["PASS", "weak"])) for line in calls.read_text().splitlines(True))
    )
    if command.startswith("compare"):
        options = ["--truth", truth, "--query", calls, "--fasta", genome.fasta, "--no-plots"]
    else:
        options = ["--vcf", calls, "--known", genome.vcf(variants[::15], "known.vcf"), "--germline-resource", truth]

    def results(name):
        somacall.main([*command.split(), *map(str, options), "--outdir", str(tmp_path / name)], standalone_mode=False)
        files = [path for path in (tmp_path / name).iterdir() if path.suffix in (".tsv", ".json", ".gz")]
        return {path.name: (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in files}

    whole = results("whole")
    for function in (text.line_blocks, vcf.read_blocks):
        monkeypatch.setattr(function, "__defaults__", (1500,))
    assert len(whole) > 1 and results("blocks") == whole
