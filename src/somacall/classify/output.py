"""A sample's result files, all written from its decisions."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from somacall import __version__
from somacall.classify import fields
from somacall.classify.chain import Decisions
from somacall.classify.hotspots import record_name
from somacall.formats.outputs import write_json
from somacall.formats.tsv import write_tsv
from somacall.formats.vcf_output import column_line, header_text, pack_lines, write_packed_vcf
from somacall.processes import in_parts
from somacall.store.evidence import Evidence
from somacall.verdict.plots import write_profile


def _header(evidence: Evidence, facts: dict[str, Any], annotated: bool) -> list[str]:
    samples = evidence.scan["samples"]
    return [
        "##fileformat=VCFv4.2",
        f"##source=somacall {__version__}",
        f"##reference={header_text(facts['files']['fasta'])}",
        *(f"##somacall_{name}={json.dumps(facts[name])}" for name in ("model", "settings", "files")),
        f"##somacall_qc={facts['qc']['state']}",
        *(f"##{role}_sample={name}" for role, name in zip(("tumor", "normal"), samples, strict=False)),
        *(f"##contig=<ID={name},length={length}>" for name, length in evidence.scan["contigs"].items()),
        *fields.header_lines(evidence.paired, annotated),
        column_line(samples),
    ]


def write_vcf(path: Path, decisions: Decisions, evidence: Evidence, names: pd.DataFrame | None = None) -> None:
    calls, annotated = decisions.calls, names is not None
    records = calls.iloc[decisions.records]

    def part(number: int) -> bytes:
        chunk = decisions.rejected.stretch(number, records)
        wholes = {row: record_name(calls.loc[whole]) for row, whole in chunk["part_of"].dropna().items()}
        chunk = chunk.assign(whole=pd.Series(wholes, dtype="str"))
        return pack_lines(fields.records(chunk.join(names) if annotated else chunk, evidence.paired, annotated))

    parts = in_parts(part, len(decisions.rejected), evidence.threads, f"Writing {path.name}")
    write_packed_vcf(path, _header(evidence, decisions.summary, annotated), parts)


def write_results(folder: Path, decisions: Decisions, evidence: Evidence, names: pd.DataFrame | None) -> None:
    """Write into a folder that the caller stages. `names` has the genes and HGVS names of the PASS calls."""
    name, hotspots = evidence.sample, decisions.hotspots
    write_vcf(folder / f"{name}.vcf.gz", decisions, evidence, names)
    decisions.power.write(folder, name)
    write_profile(decisions.profile, folder, name)
    write_tsv(folder / f"{name}.hotspots.tsv", hotspots.assign(pos=hotspots["pos"] + 1))
    write_json(folder / f"{name}.summary.json", decisions.summary)
