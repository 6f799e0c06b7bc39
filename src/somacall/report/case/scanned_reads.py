"""Opening the reads that some evidence was scanned from, and refusing any others."""

from dataclasses import replace

from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.scan.plan import Plan, read_primers
from somacall.scan.samples import open_samples
from somacall.scan.settings import ScanSettings, each_file
from somacall.store.checksums import checksum
from somacall.store.evidence import Evidence


def _check(evidence: Evidence, role: str, given: ScanSettings) -> None:
    paths, scanned = each_file(getattr(given, role)), evidence.scan["files"].get(role)
    if paths and not scanned:
        raise InputError(paths[0], f"{evidence.sample} was scanned without --{role}", "Leave it out")
    if scanned and not paths:
        cause = f"it is missing, and {evidence.sample} was scanned with {scanned['name']}"
        raise InputError(f"--{role}", cause, "Give that too, or leave out --tumor for a page without pictures")
    if not paths:
        return
    same = sum(path.stat().st_size for path in paths) == scanned["bytes"]  # all that format 1 knows
    if not same or ("checksum" in scanned and checksum(paths, whole=role == "primers") != scanned["checksum"]):
        cause = f"not the --{role} that {evidence.sample} was scanned from, which was {scanned['name']}"
        raise InputError(", ".join(map(str, paths)), cause, "Give the same files, in the same order")


def open_scanned_reads(evidence: Evidence, reference: Reference, given: ScanSettings) -> Plan:
    """The scan's plan, less its germline resource. Of `given`, only the reads, indexes and primers count."""
    for role in ("tumor", "normal", "primers"):
        _check(evidence, role, given)
    scan = evidence.scan
    settings = replace(given, platform=evidence.platform, min_mapq=scan["read_rules"]["min_mapq"])
    settings = replace(settings, assay=scan["assay"], **scan["candidate_rule"])
    samples, platform = open_samples(settings, reference)
    primers = read_primers(given.primers, reference) if given.primers else None
    targets, forced = evidence.intervals("targets"), evidence.read("forced")
    return Plan(settings, reference, samples, platform, scan["assay"], targets, None, forced, primers)
