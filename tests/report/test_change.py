import re
import shutil

import pandas as pd
import pytest

from somacall.annotation.genes import Genes
from somacall.annotation.variants import name_variants
from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.report.explain.change import NamedChange, find_spellings
from tests.annotation.genes import Gene
from tests.calling.conftest import run

PROTEIN = "MAKKGSWYLDEPRC*"


@pytest.mark.parametrize("text", ["KRAS G12C", "kras g12c", " KRAS  p.Gly12Cys", "KRAS:p.(GLY12CYS)", "Kras p.G12C"])
def test_a_change_is_known_however_it_is_written(text):
    change = NamedChange.parse(text)
    assert str(change) == "KRAS G12C" and change.is_named("KRAS G12C")
    assert not any(map(change.is_named, ("NRAS G12C", "KRAS G12D", "KRAS G121C")))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("EGFR p.Leu747_Ala750delinsPro", "EGFR L747_A750delinsP (exon 19)"),
        ("NPM1 W288fs", "NPM1 W288Cfs*12 (type A)"),
        ("ASXL1 p.Gly646TrpfsTer12", "ASXL1 G646Wfs*12 (c.1934dupG)"),
        ("ASXL1 c.1934dupG", "ASXL1 G646Wfs*12 (c.1934dupG)"),
        ("ASXL1 R693X", "ASXL1 R693*"),
        ("ASXL1 p.Arg693Ter", "ASXL1 R693*"),
        ("TERT C228T", "TERT promoter C228T"),
        ("flt3 itd", "FLT3 ITD"),
    ],
)
def test_a_driver_is_found_by_its_usual_names(text, name):
    assert NamedChange.parse(text).is_named(name)


@pytest.mark.parametrize("text", ["chr7:140453136", "7:140,453,136", "HLA-A*01:01:01:01:300", "chr7"])
def test_a_position_is_no_change(text):
    assert NamedChange.parse(text) is None


@pytest.mark.parametrize("reverse", [False, True])
def test_every_substitution_gives_just_the_alleles_that_are_named_so(tmp_path, reverse):
    gene = Gene(tmp_path, reverse)
    reference = Reference(gene.genome.fasta)
    genes, asked = Genes.load(gene.file(), reference), {}
    for number, old in list(enumerate(PROTEIN, 1))[1:-1]:
        for new in set("ACDFGLRSW*") - {old}:
            try:
                found = find_spellings(NamedChange("TOY", name := f"{old}{number}{new}"), reference, None, genes)
            except InputError:
                assert number == 7  # an intron splits that codon
                continue
            asked |= dict.fromkeys(found.alleles, name)
            assert found.notes or len(found.alleles) == list(genes.transcript(0).code.values()).count(new)
    assert name_variants(pd.DataFrame(list(asked)), genes)["protein_change"].tolist() == list(asked.values())


@pytest.fixture
def ask(case, tmp_path, capsys):
    def ask(*words, results=True, annotation=False):
        known = ["--results", case.results] * results + ["--annotation", case.gene.file()] * annotation
        run("explain", *words, *case.reads, *case.deciding[:2], *known, "--no-attribution", "--outdir", tmp_path)
        return " ".join(capsys.readouterr().out.split())

    return ask


def test_the_allele_that_the_reads_have_leads_among_several(case, ask, tmp_path):
    called = "chr1:{} {}>{} was called (PASS)".format(case.coding[0] + 1, *case.coding[1:])
    said = ask("toy", "p.Gly5Cys", annotation=True)
    assert said.startswith(f"TOY G5C was called. {called}") and "2 alleles give TOY G5C" in said
    assert (tmp_path / "s.TOY_G5C.explain.html").is_file()
    said = ask("--position", "TOY G5C")
    assert said.startswith(f"TOY G5C was called. {called}")
    assert "Scored by itself, chr1:{} {}>{} ".format(case.coding[0] + 1, *case.coding[1:]) in ask(
        "TOY G5C", results=False, annotation=True
    )


def test_a_change_that_was_not_called(ask):
    said = ask("TOY G5V", annotation=True)
    assert said.startswith("TOY G5V has no call. ") and "4 alleles" in said and "p.Gly5Cys" in said
    said = ask("COLD spot")
    assert said.startswith("COLD spot has no call. chr1:9001 was not assessed") and "Only listed alleles" in said


@pytest.mark.parametrize(("status", "power", "verdict"), [("not_found", 0.99, "is"), ("low_power", 0.6, "cannot be")])
def test_an_unseen_hotspot_is_excluded_only_with_power(case, ask, tmp_path, monkeypatch, status, power, verdict):
    monkeypatch.setattr(case, "results", shutil.copytree(case.results, tmp_path / "results"))
    pos, ref, alt = case.gene.genome.snv(5200)
    row = {"chrom": "chr1", "pos": pos + 1, "ref": ref, "alt": alt, "name": "TOY one", "status": status, "power": power}
    path = case.results / "s.hotspots.tsv"
    pd.concat([pd.read_csv(path, sep="\t"), pd.DataFrame([row])]).to_csv(path, sep="\t", index=False)
    assert f"{ref}>{alt} {verdict} excluded: the chance of calling one here is {power:.1%}" in ask("TOY one")


def test_a_change_inside_a_longer_call_is_not_that_call(ask):
    said = ask("TOY G5C", annotation=True)
    assert re.search(r"chr1:\d+ C>A has no record of its own: its bases are part of", said)


@pytest.mark.parametrize(
    ("text", "annotation", "cause"),
    [
        ("TOY G5V", False, "there is no --annotation"),
        ("TOY A5V", True, "residue 5 of NM_900001.2 is G, not A"),
        ("TOY A500V", True, "has no residue 500"),
        ("NONE G5V", True, "no coding gene NONE"),
        ("TOY K3del", True, "only an amino-acid substitution"),
    ],
)
def test_an_unknown_change_is_refused_and_not_called_absent(ask, text, annotation, cause):
    with pytest.raises(InputError, match=cause):
        ask(text, annotation=annotation)
