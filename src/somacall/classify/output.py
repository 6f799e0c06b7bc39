"""A sample's VCF, with a header that says how it was made."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall import __version__
from somacall.classify import fields
from somacall.classify.settings import ClassifySettings
from somacall.formats.vcf_output import column_line, header_text, pack_lines, write_packed_vcf
from somacall.models.bundle import Bundle
from somacall.processes import in_parts
from somacall.store.tables import Evidence

_RECORDS_PER_CHUNK = 30_000


def provenance_of(evidence: Evidence, bundle: Bundle, settings: ClassifySettings, min_qual: float) -> dict[str, Any]:
    scan, chosen = evidence.scan, asdict(settings)
    files = {name: file["name"] for name, file in scan["files"].items() if file}
    return {
        "version": __version__,
        "model": {"name": bundle.name, "checksum": bundle.checksum},
        "settings": {
            **{name: scan[name] for name in ("platform", "assay", "region", "genotype_only")},
            **scan["candidate_rule"],
            **scan["read_rules"],
            **{name: value for name, value in chosen.items() if not isinstance(value, tuple)},
            "min_qual": min_qual,
        },
        "files": files
        | {name: [path.name for path in value] for name, value in chosen.items() if isinstance(value, tuple)},
    }


def _header(evidence: Evidence, facts: dict[str, Any]) -> list[str]:
    samples = evidence.scan["samples"]
    return [
        "##fileformat=VCFv4.2",
        f"##source=somacall {__version__}",
        f"##reference={header_text(facts['files']['fasta'])}",
        *(f"##somacall_{name}={json.dumps(facts[name])}" for name in ("model", "settings", "files")),
        f"##somacall_qc={facts['qc']['state']}",
        *(f"##{role}_sample={name}" for role, name in zip(("tumor", "normal"), samples, strict=False)),
        *(f"##contig=<ID={name},length={length}>" for name, length in evidence.scan["contigs"].items()),
        *fields.header_lines(evidence.paired),
        column_line(samples),
    ]


def write_calls(vcf: Path, calls: pd.DataFrame, rows: np.ndarray, evidence: Evidence, facts: dict[str, Any]) -> None:
    """Write these rows of `calls`. `facts` is the summary."""

    def part(number: int) -> bytes:
        chunk = calls.iloc[rows[number * _RECORDS_PER_CHUNK : (number + 1) * _RECORDS_PER_CHUNK]]
        return pack_lines(fields.records(chunk, evidence.paired))

    count = -(-len(rows) // _RECORDS_PER_CHUNK)
    write_packed_vcf(vcf, _header(evidence, facts), in_parts(part, count, evidence.threads, vcf.name))
