"""Evidence that is damaged, or is not of one scan, is refused by name."""

import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from somacall.errors import InputError
from somacall.store.checksums import checksum
from somacall.store.evidence import Evidence
from tests.calling.conftest import run


@pytest.fixture
def scan(genome, tmp_path):
    tumor = genome.bam(genome.tiling(500, 5500, 30, [([genome.snv(3000)], 0.4)]))

    def scan(name, shard="1/1", end=5000, bed="targets.bed"):
        (tmp_path / bed).write_text(f"chr1\t1000\t{end}\n")
        options = ["--intervals", tmp_path / bed, "--shard", shard, "--threads", 1]
        run("scan", "--tumor", tumor, "--fasta", genome.fasta, *options, "--outdir", tmp_path / name)
        return tmp_path / name

    return scan


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def test_shards_are_matched_by_content_and_not_by_name(scan):
    first = scan("first", "1/2")
    with pytest.raises(InputError, match=r"edited: .* content of --intervals"):
        Evidence([first, scan("edited", "2/2", end=4000)])
    assert Evidence([first, scan("renamed", "2/2", bed="copy.bed")]).size("candidates") == 1


def test_one_wrong_bit_in_any_file_is_named(scan):
    folder = scan("evidence")
    for path in sorted(folder.iterdir()):
        flip(path, at := 0 if path.suffix == ".json" else path.stat().st_size // 2)
        with pytest.raises(InputError, match=f"{path.name}: damaged"):
            Evidence([folder])
        flip(path, at)


def test_a_page_that_the_checksum_does_not_cover_is_verified_when_read(scan):
    evidence = Evidence([scan("evidence")])
    path = evidence.folders[0] / "candidates.parquet"
    column = pq.read_metadata(path).row_group(0).column(1)
    flip(path, column.data_page_offset + column.total_compressed_size - 1)
    with pytest.raises(InputError, match=r"candidates\.parquet: damaged"):
        evidence.read("candidates")


@pytest.mark.real
def test_a_damaged_table_of_an_earlier_release_is_named(data, tmp_path):
    folder = tmp_path / "evidence"
    shutil.copytree(data / "released/0.1.0/results/COLO829.evidence", folder, copy_function=shutil.copyfile)
    flip(folder / "sites.parquet", -2)
    with pytest.raises(InputError, match=r"sites\.parquet: damaged"):
        Evidence([folder])


def test_a_large_file_is_known_by_its_ends_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr("somacall.store.checksums._BLOCK", 16)
    (path := tmp_path / "reads").write_bytes(np.random.default_rng(0).bytes(100_000))
    seen = {checksum([path])}
    for change in (lambda: flip(path, 0), lambda: flip(path, -1), lambda: os.truncate(path, 99_999)):
        change()
        seen.add(checksum([path]))
    whole = checksum([path], whole=True)
    flip(path, 100)
    assert len(seen) == 4 and checksum([path]) in seen and checksum([path], whole=True) != whole
