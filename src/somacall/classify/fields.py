"""Every INFO and FORMAT field, declared once with how it is filled, and the records made of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from somacall.classify import filters
from somacall.classify.thresholds import NEAR_GERMLINE
from somacall.formats.text import line_bytes


def _text(values: Any) -> pa.Array:
    """Numbers as text; NaN gives a null."""
    return pc.cast(pa.array(np.asarray(values), from_pandas=True), pa.string())


def _rounded(values: Any, digits: int) -> pa.Array:
    return _text(np.round(np.asarray(values, np.float64), digits) + 0.0)


def _fraction(count: pd.Series, depth: pd.Series) -> pa.Array:
    return _rounded(count / depth.clip(1), 4)


def _significant(values: Any) -> pa.Array:
    values = np.maximum(np.asarray(values, np.float64), 1e-30)
    scale = 10.0 ** (2 - np.floor(np.log10(values)))
    return _text((np.round(values * scale) / scale).astype(np.float32))


def _join(separator: str, *parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator)


def _join_present(separator: str, *parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator, null_handling="skip")


def _spelled(values: Any, spell: Callable[[Any], str | None]) -> pa.Array:
    """Text for a column of few distinct values."""
    codes, distinct = pd.factorize(values)
    return pa.array([*map(spell, distinct), None], pa.string()).take(codes % (len(distinct) + 1))


def _where(condition: Any, text: Any) -> pa.Array:
    return pc.if_else(np.asarray(condition, bool), text, pa.scalar(None, pa.string()))


@dataclass(frozen=True)
class Field:
    name: str
    number: str
    type: str
    meaning: str
    fill: Callable[[pd.DataFrame], Any]  # text, null where absent; for a flag, booleans
    paired_only: bool = False

    def header(self, section: str) -> str:
        return f'##{section}=<ID={self.name},Number={self.number},Type={self.type},Description="{self.meaning}">'


def _verdict(tag: str, meaning: str) -> Field:
    return Field(
        tag, "0", "Flag", f"{meaning} by ClairS-TO's binomial tests; it decides nothing", lambda t: t["verdict"] == tag
    )


def _named(column: str, meaning: str) -> Field:
    return Field(
        column.upper(), "1", "String", meaning, lambda t: _spelled(t[column], lambda name: quote(name, "*>+?&"))
    )


ANNOTATION = (
    _named("gene", "The gene of a PASS record"),
    _named("transcript", "The transcript on which it is named"),
    _named("consequence", "Its Sequence Ontology terms, the severest first"),
    _named("hgvs_c", "Its HGVS name on the transcript"),
    _named("hgvs_p", "Its predicted HGVS name on the protein, percent-encoded"),
)
_HAPLOTYPES = ("hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth")
INFO = (
    Field("TDP", "1", "Integer", "The tumor's DP", lambda t: _text(t["depth"])),
    Field("TVAF", "1", "Float", "The tumor's AF", lambda t: _fraction(t["alt_count"], t["depth"])),
    Field("NDP", "1", "Integer", "The normal's DP", lambda t: _text(t["normal_depth"]), True),
    Field("NVAF", "1", "Float", "The normal's AF", lambda t: _fraction(t["normal_alt"], t["normal_depth"]), True),
    Field(
        "PSOM", "1", "Float", "Probability that the allele, if real, is somatic", lambda t: _rounded(t["p_somatic"], 4)
    ),
    Field("CCF", "1", "Float", "Cancer cell fraction", lambda t: _rounded(t["ccf"], 2)),
    Field(
        "Undecided", "0", "Flag", "The evidence cannot tell germline from somatic", lambda t: t["state"] == "undecided"
    ),
    _verdict("Verdict_Germline", "Germline"),
    _verdict("Verdict_Somatic", "Somatic"),
    _verdict("Verdict_SubclonalSomatic", "Subclonal somatic"),
    Field(
        "HOTSPOT",
        "1",
        "String",
        "The known driver that this is, percent-encoded",
        lambda t: _spelled(t["driver"], lambda name: quote(name, "*>+")),
    ),
    Field(
        "RESCUED",
        ".",
        "String",
        "Filters that were lifted because it is a known driver",
        lambda t: _spelled(t["rescued"], lambda failed: filters.names(failed, ",") or None),
    ),
    Field(
        "REASONS",
        ".",
        "String",
        "Why each filter fired, lifted ones too",
        lambda t: pa.array(t["reasons"], pa.string()),
    ),
    Field(
        "PART_OF",
        "1",
        "String",
        "The record that holds this site to genotype as a part",
        lambda t: _spelled(t["whole"], lambda name: quote(name, ":>*")),
    ),
    Field(
        "RAW_QUAL",
        "1",
        "Float",
        "QUAL at the model's mutation rate and not the sample's, where that differs",
        lambda t: _where(abs(t["uncalibrated_qual"] - t["qual"]) > 0.005, _rounded(t["uncalibrated_qual"], 2)),
    ),
    Field(
        "COUNT_QUAL",
        "1",
        "Float",
        "QUAL by the counts and the sample's errors alone, without the networks and the forest",
        lambda t: _rounded(t["count_qual"], 2),
    ),
    Field(
        "ERRORS",
        "1",
        "Float",
        "Molecules expected to show the allele through the sample's errors",
        lambda t: _significant(t["expected_errors"]),
    ),
    Field("GERMLINE_RESOURCE", "0", "Flag", "Listed in the germline resource", lambda t: t["listed"]),
    Field(
        "POP_AF",
        "A",
        "Float",
        "Frequency in the germline resource",
        lambda t: _significant(t["population_af"].where(t["population_af"] > 0)),
    ),
    Field("PON", "0", "Flag", "Listed in a panel of normals", lambda t: t["in_panel"]),
    Field(
        "FISHER_P",
        "1",
        "Float",
        "Fisher's one-sided test that the tumor has more of the allele than the normal",
        lambda t: _significant(t["fisher_p"]),
        True,
    ),
    Field(
        "NEAR_GERMLINE",
        "0",
        "Flag",
        "VarNet's rule: this allele, or one within a base of it, is in over 10% of the normal",
        lambda t: np.maximum(t["normal_nearby"], t["normal_alt"]) > NEAR_GERMLINE * t["normal_depth"],
        True,
    ),
    Field(
        "HAP",
        "4",
        "Integer",
        "Molecules with the allele and in all on its haplotype, then on the other",
        lambda t: _where(t["hap_depth"] > 0, _join(",", *(_text(t[name]) for name in _HAPLOTYPES))),
    ),
    Field(
        "AFF",
        "1",
        "Float",
        "The affirmative network's probability that the allele is real",
        lambda t: _rounded(t["affirmative"], 3),
    ),
    Field(
        "NEG",
        "1",
        "Float",
        "The negational network's probability that it is not",
        lambda t: _rounded(t["negational"], 3),
    ),
    Field(
        "IMG",
        "1",
        "Float",
        "The read-image network's probability that it is somatic",
        lambda t: _rounded(t["image"], 3),
        True,
    ),
    Field(
        "QD",
        "1",
        "Float",
        "Phred-scaled odds of the allele over base errors, per molecule",
        lambda t: _rounded(10 * np.sinh(t["error_lod"].clip(0)) / t["depth"].clip(1), 1),
    ),
    Field("FS", "1", "Float", "Fisher's test of strand bias, Phred-scaled", lambda t: _rounded(t["strand_phred"], 1)),
    Field("MQ", "1", "Float", "Root mean square mapping quality", lambda t: _rounded(t["mq"], 1)),
    Field(
        "MQRankSum",
        "1",
        "Float",
        "Rank-sum z-score of the allele's mapping qualities against the reference's",
        lambda t: _rounded(t["mq_rank_sum"], 2),
    ),
)


def _genotypes(sample: pd.DataFrame) -> pa.Array:
    copies = sample["carries"] * (1 + (sample["alt_count"] >= 0.9 * sample["depth"]))
    copies += 3 * sample["phased"]
    return pa.array(["0/0", "0/1", "1/1", "./.", "0|1", "1|1"]).take(np.where(sample["depth"] > 0, copies, 3))


def _strands(sample: pd.DataFrame) -> pa.Array | str:
    if "alt_reverse" not in sample:
        return "."
    ref, alt = sample["ref_reverse"], sample["alt_reverse"]
    return _join(",", *map(_text, (sample["ref_count"] - ref, ref, sample["alt_count"] - alt, alt)))


FORMAT = (
    Field("GT", "1", "String", "Genotype", _genotypes),
    Field("DP", "1", "Integer", "Molecules that cover the site", lambda t: _text(t["depth"])),
    Field(
        "AD",
        "R",
        "Integer",
        "Molecules with the reference and with the allele",
        lambda t: _join(",", _text(t["ref_count"]), _text(t["alt_count"])),
    ),
    Field("AF", "A", "Float", "The allele's share of DP", lambda t: _fraction(t["alt_count"], t["depth"])),
    Field(
        "SB",
        "4",
        "Integer",
        "The tumor's AD by strand: reference forward and reverse, allele forward and reverse",
        _strands,
    ),
)
PHASE_SET = Field(
    "PS",
    "1",
    "Integer",
    "The position of the first of the calls that share molecules with this one; only such calls have it",
    lambda t: pc.cast(pa.array(t["phase_set"]), pa.string()),
)


def info_fields(paired: bool, annotated: bool) -> list[Field]:
    return [field for field in ANNOTATION * annotated + INFO if paired or not field.paired_only]


def header_lines(paired: bool, annotated: bool) -> list[str]:
    return [
        '##FILTER=<ID=PASS,Description="All filters passed">',
        *(f'##FILTER=<ID={rule.name},Description="{rule.meaning}">' for rule in filters.FILTERS),
        *(field.header("INFO") for field in info_fields(paired, annotated)),
        *(field.header("FORMAT") for field in (*FORMAT, PHASE_SET)),
    ]


def records(calls: pd.DataFrame, paired: bool, annotated: bool) -> bytes:
    info = [
        _where(field.fill(calls), field.name) if field.type == "Flag" else _join("=", field.name, field.fill(calls))
        for field in info_fields(paired, annotated)
    ]
    phased = calls["phase_set"].notna()
    samples = [calls.assign(carries=calls["candidate"] | calls["part_of"].notna(), phased=phased)]
    phase_sets = [PHASE_SET.fill(calls), _where(phased, ".")]
    if paired:
        germline = (calls["filters"] & filters.BIT["Germline"] > 0) & (calls["normal_alt"] > 0)
        normal = calls[["normal_depth", "normal_ref", "normal_alt"]].set_axis(
            ["depth", "ref_count", "alt_count"], axis=1
        )
        samples.append(normal.assign(carries=germline, phased=False))
    columns = (
        _spelled(calls["chrom"], str), _text(calls["pos"] + 1), ".",
        pa.array(calls["ref"], pa.string()), pa.array(calls["alt"], pa.string()), _text(calls["qual"]),
        _spelled(calls["filters"], lambda failed: filters.names(failed) or "PASS"),
        _join_present(";", *info),
        _join_present(":", *(field.name for field in FORMAT), _where(phased, PHASE_SET.name)),
        *(
            _join_present(":", *(field.fill(sample) for field in FORMAT), phase_set)
            for sample, phase_set in zip(samples, phase_sets, strict=False)
        ),
    )  # fmt: skip
    return line_bytes(_join("\t", *columns))
