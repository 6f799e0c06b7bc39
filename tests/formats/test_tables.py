import gzip

import numpy as np
import pandas as pd
import pytest

from somacall.errors import InputError
from somacall.formats.tables import number_column, read_table
from somacall.formats.tsv import write_tsv

REQUIRED, OPTIONAL = {"sample_id": ("name",), "pos": ()}, {"note": (), "absent": ()}
CLEAN = "sample_id,pos,note\n00123,5,NA\nb,70,\n"


def read(tmp_path, saved, **options):
    (path := tmp_path / "a.csv").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    return read_table(path, REQUIRED, OPTIONAL, **options)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";") + ";;\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        gzip.compress(CLEAN.encode(), mtime=0),
        'Run 7, March\n\n"Sample ID","POS","Note"\n"00123","5","NA"\n\n# checked\nb,70\n',
        '#pos\tother\tNAME\tnote\n5\t"6 inch\t00123\tNA\n70\t\t"b"\t\t\n',
        "sample_id,pos,note\n00123,5,NA\nsample_id,pos,note\nb,70,",
    ],
)
def test_a_table_as_people_save_it(tmp_path, saved):
    assert read(tmp_path, saved).to_dict("list") == {
        "sample_id": ["00123", "b"],
        "pos": ["5", "70"],
        "note": ["NA", ""],
    }


def test_a_sample_may_be_numbered_with_a_hash(tmp_path):
    for saved, samples in (("sample,pos\n#12,5\n# 13,6\n#1 failed\n", ["#12"]), ("pos,sample\n#12,a\n7,b\n", ["b"])):
        (path := tmp_path / "a.csv").write_text(saved)
        assert read_table(path, {"sample": (), "pos": ()})["sample"].tolist() == samples


def test_rows_know_their_lines(tmp_path):
    table = read(tmp_path, "title\nname,pos,Extra\n\na,1,x\n#b,2\n#N/A,3,y\n", keep_others=True)
    assert table.index.tolist() == [4, 6] and table["Extra"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "empty"),
        ("sample_id,position\na,1\n", "no column named pos"),
        ("sample_id,pos,POS\na,1,2\n", "pos twice"),
        (CLEAN + "c,1,500,x\n", "line 4 has more cells"),
        ("title\n" + CLEAN + "c,1,500,000,x\n", "line 5 has more cells"),
        (CLEAN + '"c,1\nd,2\n', "never closed"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ((CLEAN + "M\xfcller,1\n").encode("latin-1"), "line 4: sample_id is not UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, saved, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, saved)


def test_numbers_are_never_guessed():
    def convert(*cells, **options):
        return number_column("a.csv", pd.DataFrame({"n": cells}, index=range(2, 2 + len(cells))), "n", **options)

    assert convert("7", "8.0", "1.54e+08", whole=True).tolist() == [7, 8, 154_000_000]
    np.testing.assert_equal(convert("-0.5", "NA", "", allow_missing=True), [-0.5, np.nan, np.nan])
    for cell in ("1.000", "1,000", "1.54E+08", "-1", "2.5", "", "inf"):
        with pytest.raises(InputError, match="line 3: n is"):
            convert("1", cell, whole=True)


def test_written_text_is_never_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@x", "-3", "-", "a\tb", None], "n": [-1.5, 2, 3, 4, 5, np.nan]})
    write_tsv(path := tmp_path / "a.tsv", table)
    assert path.read_text() == "'=a\tn\n'=1+1\t-1.5\n'@x\t2\n-3\t3\n-\t4\na b\t5\n\t\n"
