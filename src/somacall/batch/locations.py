"""Where the files that a samplesheet names are: on this machine, or wherever Nextflow found them."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from somacall.errors import InputError
from somacall.formats.sheet_rows import Reads, Sheet

_REMOTE = re.compile(r"[a-z][a-z0-9]+://")
# Nextflow links inputs into a task with shell commands in which these would still be expanded.
_EXPANDED = re.compile(r"[$`*?\[\]{}\x00-\x1f]")


def _index_addresses(address: str) -> list[str]:
    stem, suffix = posixpath.splitext(address)
    kinds = (".crai",) if suffix.lower() == ".cram" else (".bai", ".csi")
    return [base + kind for kind in kinds for base in (address, stem)]


@dataclass(frozen=True)
class Locator:
    """Finds files from the folders that a relative path may start in.

    A task sees only what was staged for it. So the pipeline asks for every `address` that might be meant,
    looks for them itself, and answers with `staged`: those that exist, each with its path in the task, or
    with None if it lies in an object store and was left there.
    """

    bases: Sequence[str]
    staged: Mapping[str, str | None] | None = None

    def _places(self, typed: str) -> list[str]:
        typed = typed.removeprefix("file://")
        if not typed or typed.startswith("/") or _REMOTE.match(typed):
            return [typed] if typed else []
        return list(dict.fromkeys(posixpath.join(base, typed.removeprefix("./")) for base in self.bases))

    def addresses(self, sheet: Sheet) -> list[str]:
        found = []
        for case in sheet.cases:
            others = (*case.assay_files.values(), *case.training.values(), *case.callers.values())
            found += [place for typed in others for place in self._places(typed)]
            for lane in (lane for reads in (case.tumor, case.normal) if reads for lane in reads.lanes):
                for place in self._places(lane.path):
                    found += [place, *(self._places(lane.index) or _index_addresses(place))]
        return [address for address in dict.fromkeys(found) if not _EXPANDED.search(address)]

    def _exists(self, address: str) -> bool:
        if self.staged is not None:
            return address in self.staged
        return bool(_REMOTE.match(address)) or (os.access(address, os.R_OK) and Path(address).is_file())

    def local(self, address: str) -> Path | None:
        """The path at which a file that was found can be opened here, if any."""
        if self.staged is not None:
            return Path(path) if (path := self.staged[address]) else None
        return None if _REMOTE.match(address) else Path(address)

    def find(self, typed: str) -> str:
        places = self._places(typed)
        if odd := _EXPANDED.search(places[0]):
            raise InputError(repr(places[0]), f"a path cannot hold {odd[0]!r}", "Rename it, or link to it")
        found = [place for place in places if self._exists(place)]
        if not found:
            remedy = "Check the path; a relative one starts in the samplesheet's folder"
            raise InputError(places[0], "no such file, or not readable", remedy)
        if len({path.resolve() if (path := self.local(place)) else place for place in found}) > 1:
            raise InputError(typed, f"it may mean {' or '.join(found)}", "Write its whole path")
        return found[0]

    def find_reads(self, reads: Reads) -> tuple[str, str]:
        """The addresses of a BAM or CRAM and of its index."""
        address = self.find(reads.path)
        index = self.find(reads.index) if reads.index else next(filter(self._exists, _index_addresses(address)), None)
        if index is None:
            remedy = "Run samtools index, after aligning and sorting the reads if they are unaligned"
            raise InputError(address, "no index lies beside it", remedy)
        return address, index
