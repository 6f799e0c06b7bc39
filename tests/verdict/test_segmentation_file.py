import pandas as pd
import pytest

from benchmarks.tumor_tables import FLAT, Tables, Tumor
from somacall.errors import InputError
from somacall.verdict.profile import estimate_profile, fit_profile
from somacall.verdict.segmentation import segment_genome
from somacall.verdict.segmentation_file import read_segmentation, write_segmentation


@pytest.mark.parametrize(
    ("tumor", "rows", "method"),
    [
        (Tumor(0.6, normal_depth=30), None, "copy number"),
        (Tumor(0.5, platform="ont", states=tuple(FLAT.items()), megabases=4), None, "somatic fractions"),
        (Tumor(contigs=("chr1",), megabases=1), 0, None),
    ],
)
def test_a_stored_segmentation_gives_the_same_profile(tmp_path, tumor, rows, method):
    tables = Tables(tumor, seed=3)
    sites, bins = tables.sites[:rows], tables.bins[:rows]
    write_segmentation(tmp_path / "file", segment_genome(sites, bins, tables.lengths, None), "scan")
    stored = fit_profile(read_segmentation(tmp_path / "file", "scan"), tables.real, None)
    direct = estimate_profile(sites, bins, tables.real, lengths=tables.lengths)
    assert stored.fit.method == method
    assert (stored.summary(), stored.fit.purities) == (direct.summary(), direct.fit.purities)
    pd.testing.assert_frame_equal(stored.segments, direct.segments, check_exact=True)
    assert (stored.copy_numbers(tables.real).share == direct.copy_numbers(tables.real).share).all()


def test_another_samples_or_a_damaged_one_is_refused(tmp_path):
    tables, path = Tables(Tumor(contigs=("chr1",), megabases=1)), tmp_path / "file"
    write_segmentation(path, segment_genome(tables.sites, tables.bins, None, None), "one")
    with pytest.raises(InputError, match="made from other evidence"):
        read_segmentation(path, "another")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="damaged"):
        read_segmentation(path, "one")
