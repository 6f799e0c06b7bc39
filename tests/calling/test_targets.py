"""Each target's own depth, and the lengths of repeats, as `scan` gathers them."""

import numpy as np
import pandas as pd
import pytest

from somacall.store.evidence import Evidence
from somacall.store.schemas import LENGTH_CHANGES
from tests.builders import Genome, mates, random_bases
from tests.calling.conftest import run


def test_targets_keep_their_rows_and_names_and_have_their_own_depth(genome, call, tmp_path):
    rows = [
        (1100, 1200, "EGFR exon 1"), (1200, 1300, "=SUM(A1)"), (1150, 1250, "overlaps"), (1400, 1500, "."),
        (1950, 2050, "over a bin's edge"), (2500, 2600, "thin"), (4000, 4100, "no reads"),
    ]  # fmt: skip
    (bed := tmp_path / "panel.bed").write_text("".join(f"1\t{start}\t{end}\t{name}\n" for start, end, name in rows))
    stacks = {1100: 60, 1200: 20, 1400: 8, 1950: 30, 2000: 10, 2500: 2}
    result = call(genome, [genome.read(start) for start, n in stacks.items() for _ in range(n)], "--intervals", bed)
    table = pd.read_csv(result.folder / "s.targets.tsv", sep="\t").fillna({"name": ""})
    assert table[["name", "depth", "lowest_depth", "assessed"]].to_numpy().tolist() == [
        ["EGFR exon 1", 60, 60, 1], ["overlaps", 40, 20, 1], ["'=SUM(A1)", 20, 20, 1], ["", 8, 8, 1],
        ["over a bin's edge", 35, 30, 1], ["thin", 2, 2, 0], ["no reads", 0, 0, 0],
    ]  # fmt: skip
    power = table["snv_power"]
    assert power[0] > power[2] > power[3] > power[5] == 0 and power[1] == pytest.approx(power[[0, 2]].mean(), abs=1e-3)


def test_a_repeat_has_the_lengths_of_the_molecules_that_cross_it(call, tmp_path):
    bases = random_bases(1000) + "CG" + "A" * 12 + "GC" + random_bases(1000, 1) + "C" + "A" * 10 + "T" * 10
    genome = Genome(tmp_path, bases + random_bases(1000, 2))
    changes = {-1: genome.deletion(1001, 1), -6: genome.deletion(1001, 6), 2: genome.insertion(1013, "AA")}
    reads = [genome.read(950, 100, [changes[change]]) for change in (-1, -1, -1, -6, 2)]
    reads += [genome.read(960), genome.read(1000), genome.read(915), genome.read(950, mapq=0), genome.read(1970)]
    reads += [genome.read(950, 100, [genome.deletion(990, 30)]), *mates(genome.read(940), genome.read(970), "pair")]
    (bed := tmp_path / "exons.bed").write_text("chr1\t1040\t2100\n")
    table = Evidence([call(genome, reads, "--intervals", bed).folder / "s.evidence"]).read("microsatellites")
    assert table[["pos", "length"]].to_numpy().tolist() == [[1002, 12]]
    assert table.loc[0, LENGTH_CHANGES["tumor"]].tolist() == [1, 0, 0, 3, 2, 0, 1, 0, 0]


def test_depths_and_repeats_are_the_same_for_any_shards(simulated, tmp_path):
    from somacall.models.bundle import load_bundle
    from somacall.scan.plan import make_plan
    from somacall.scan.run import scan
    from somacall.scan.settings import ScanSettings

    folder, rng = simulated("illumina"), np.random.default_rng(1)
    starts = rng.integers(60_000, size=150)
    rows = zip(starts, starts + rng.integers(1, 400, 150), strict=True)
    (bed := tmp_path / "targets.bed").write_text("".join(f"chr1\t{start}\t{end}\n" for start, end in rows))
    tumor, fasta, normal = (folder / name for name in ("tumor.bam", "reference.fa", "normal.bam"))
    run("scan", "--tumor", tumor, "--normal", normal, "--fasta", fasta, "--intervals", bed, "--outdir", tmp_path / "0")
    for shard in (1, 2, 3):
        small = {"shard": (shard, 3), "task_bases": 1000, "window_bytes": 20_000}
        plan = make_plan(ScanSettings(tumor, fasta, normal, intervals=bed, **small))
        scan(plan, load_bundle(None, "illumina"), tmp_path / str(shard))
    whole, parts = Evidence([tmp_path / "0"]), Evidence([tmp_path / name for name in "123"])
    for name in ("depths", "microsatellites"):
        assert len(whole.read(name)) > 15
        pd.testing.assert_frame_equal(whole.read(name), parts.read(name))
