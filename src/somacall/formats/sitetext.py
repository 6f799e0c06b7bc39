"""A population resource's VCF text as alleles and frequencies, parsed in blocks by kernels."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alleles import Packed, left_align, packed_keys, single_bases
from somacall.formats.intervals import Spans, inside, merge_spans
from somacall.formats.population import SAO_BOTH, Sites, marked_somatic
from somacall.formats.reference import Reference
from somacall.kernels import inline, kernel

Text = NDArray[np.uint8]
Ints = NDArray[np.int64]

MARGIN = 1000  # how far normalizing may move an allele
START, NAME, POS, REF, REF_END = range(5)  # the columns of `find_records`
MALFORMED = -2
_TAB, _NEWLINE, _COMMA, _POINT, _ZERO, _MINUS, _PLUS = b"\t\n,.0-+"
_SEMICOLON, _EQUALS, _COLON, _BAR, _HASH, _BRACKET, _SPACE, _E, _A, _Z = b";=:|#[ EAZ"
_UPPER = 0xDF
_BASE = np.array([code if chr(code) in "ACGT" else 0 for code in range(256)], np.uint8)

# Where a frequency comes from, best first, and whether its list starts with the reference allele. The keys
# that end in a colon are the large studies inside dbSNP's FREQ; the last three are ClinVar's.
_SOURCES = {
    "AF=": 0, "AC=": 0, "AF_joint=": 0, "AC_joint=": 0, "AF_hom=": 0, "GnomAD:": 1, "GnomAD_genomes:": 1,
    "GnomAD_exomes:": 1, "TOPMED=": 1, "TOPMED:": 1, "CAF=": 1, "1000Genomes:": 1, "ExAC:": 1, "dbGaP_PopFreq:": 1,
    "GMAF=": 0, "AF_EXAC=": 0, "AF_TGP=": 0, "AF_ESP=": 0,
}  # fmt: skip
_KEYS = [*_SOURCES, "AN=", "AN_joint=", "FREQ=", "SAO=", "ORIGIN="]
_AN, _AN_JOINT, _FREQ, _SAO, _ORIGIN = range(len(_SOURCES), len(_KEYS))
_AC, _AC_JOINT = _KEYS.index("AC="), _KEYS.index("AC_joint=")
_SKIPPED = np.array(list(_SOURCES.values()))
_SOMATIC_ORIGIN = 2  # a bit of ClinVar's ORIGIN
# A key is known by its last eight bytes, which fit one register, and is found by their remainder.
_KEY_CODES = np.array([int.from_bytes(key[-8:].encode()) for key in _KEYS])
_SLOTS = next(size for size in range(len(_KEYS), 1 << 12) if len(set((_KEY_CODES % size).tolist())) == len(_KEYS))
_KEY_IN_SLOT = np.zeros(_SLOTS, np.int64)
_KEY_IN_SLOT[_KEY_CODES % _SLOTS] = range(len(_KEYS))
_TENTHS = 10.0 ** -np.arange(64)


@inline
def _field_end(text: Text, at: int) -> int:
    while text[at] != _TAB and text[at] != _NEWLINE:
        at += 1
    return at


@kernel
def find_records(text: Text) -> Ints:
    """A row for each record: its start, a hash of CHROM, its position or MALFORMED, and REF's start and end.

    The text must end with a newline, at which every loop here stops.
    """
    records = np.empty((len(text) // 8 + 1, 5), np.int64)
    at = count = 0
    while at < len(text) and count < len(records):
        while text[at] <= _SPACE and text[at] != _NEWLINE:
            at += 1
        if text[at] != _HASH and text[at] != _NEWLINE:
            start, name, pos, tabs = at, 0, 0, 0
            while text[at] != _TAB and text[at] != _NEWLINE:
                name, at = name * 1000003 + text[at], at + 1
            at += text[at] == _TAB
            digits = at
            while _ZERO <= text[at] <= _ZERO + 9:
                pos, at = pos * 10 + (text[at] - _ZERO), at + 1
            valid = 0 < at - digits < 16 and text[at] == _TAB
            ref = ref_end = at
            while tabs < 6 and text[at] != _NEWLINE:
                if text[at] == _TAB:
                    tabs += 1
                    ref = at + 1 if tabs == 2 else ref
                    ref_end = at if tabs == 3 else ref_end
                at += 1
            records[count, START], records[count, NAME] = start, name
            records[count, POS] = pos - 1 if valid and tabs == 6 else MALFORMED
            records[count, REF], records[count, REF_END] = ref, ref_end
            count += 1
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return records[:count]


@kernel
def _number(text: Text, at: int, index: int) -> float:
    """The number at `index` of the comma-separated list at `at`; NaN if there is none."""
    at += text[at] == _BRACKET  # dbSNP 138 writes CAF=[0.9,0.1]
    while index:
        if text[at] <= _SPACE or text[at] == _SEMICOLON or text[at] == _BAR:
            return np.nan
        index, at = index - (text[at] == _COMMA), at + 1
    value, digits, scale, fraction = 0.0, 0, 0, 0
    while _ZERO <= text[at] <= _ZERO + 9 or (text[at] == _POINT and not fraction):
        if text[at] == _POINT:
            fraction = 1
        else:
            value, digits, scale = value * 10 + (text[at] - _ZERO), digits + 1, scale + fraction
        at += 1
    if text[at] & _UPPER == _E:
        sign, exponent = 1 if text[at + 1] == _MINUS else -1, 0
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        while _ZERO <= text[at] <= _ZERO + 9 and exponent < 1000:
            exponent, at = exponent * 10 + (text[at] - _ZERO), at + 1
        scale += sign * exponent
    tenths = _TENTHS[min(abs(scale), len(_TENTHS) - 1)]
    return np.nan if not digits else value * tenths if scale >= 0 else value / tenths


@inline
def _find_keys(text: Text, at: int, values: Ints) -> None:
    """Where the value of each of `_KEYS` starts in the INFO column at `at`, or 0."""
    values[:] = 0
    code = 0
    while text[at] != _TAB and text[at] != _NEWLINE:
        byte, at = text[at], at + 1
        code = 0 if byte in (_SEMICOLON, _BAR) else code << 8 | byte
        if byte in (_EQUALS, _COLON):
            key = _KEY_IN_SLOT[code % _SLOTS]
            if code == _KEY_CODES[key] and not values[key]:
                values[key] = at
            code = 0


@kernel
def _highest_of_studies(text: Text, at: int, allele: int) -> float:
    """In dbSNP's FREQ: `study:reference,alt,...`, with bars between."""
    highest = np.nan
    while text[at] > _SPACE and text[at] != _SEMICOLON:
        if text[at] == _COLON:
            highest = np.fmax(highest, _number(text, at + 1, allele + 1))
        at += 1
    return highest


@inline
def _frequency(text: Text, values: Ints, allele: int) -> float:
    otherwise = np.nan
    for key in range(len(_SKIPPED)):
        if values[key]:
            value = _number(text, values[key], allele + _SKIPPED[key])
            if key in (_AC, _AC_JOINT):
                total = values[_AN if key == _AC else _AN_JOINT]
                value = value / _number(text, total, 0) if total else np.nan
            if value <= 1.000001:
                return value
    for key in (_AN, _AN_JOINT):  # among no chromosomes, an allele was not seen
        if values[key] and _number(text, values[key], 0) == 0:
            otherwise = 0.0
    return _highest_of_studies(text, values[_FREQ], allele) if values[_FREQ] else otherwise


@kernel
def read_alleles(text: Text, records: Ints) -> tuple[Ints, Ints, NDArray[np.float32], NDArray[np.uint8]]:
    """Each ALT's bounds in `text`, position, frequency and SAO code. Alleles are put in upper case in place.

    Symbolic alleles, breakends and `*` are left out. `.` stays, since it lists a position.
    """
    most = len(records)
    for i in range(len(records)):
        for at in range(records[i, REF_END] + 1, _field_end(text, records[i, REF_END] + 1)):
            most += text[at] == _COMMA
    bounds, pos = np.empty((most, 4), np.int64), np.empty(most, np.int64)
    frequency, origin = np.empty(most, np.float32), np.zeros(most, np.uint8)
    values, count = np.zeros(len(_KEY_CODES), np.int64), 0
    for i in range(len(records)):
        ref, ref_end = records[i, REF], records[i, REF_END]
        alts_end = _field_end(text, ref_end + 1)
        _find_keys(text, _field_end(text, _field_end(text, alts_end + 1) + 1) + 1, values)
        for at in range(ref, alts_end):
            if _A <= text[at] & _UPPER <= _Z:
                text[at] &= _UPPER
        alt, allele, letters = ref_end + 1, 0, True
        for at in range(ref_end + 1, alts_end + 1):
            if at < alts_end and text[at] != _COMMA:
                letters &= _A <= text[at] <= _Z or (text[at] == _POINT and alts_end == ref_end + 2)
                continue
            if letters and at > alt and ref_end > ref:
                bounds[count, 0], bounds[count, 1], bounds[count, 2], bounds[count, 3] = ref, ref_end, alt, at
                pos[count], frequency[count] = records[i, POS], _frequency(text, values, allele)
                if values[_SAO]:
                    origin[count] = text[values[_SAO]] - _ZERO
                elif values[_ORIGIN] and _number(text, values[_ORIGIN], 0) // _SOMATIC_ORIGIN % 2 == 1:
                    origin[count] = SAO_BOTH  # labs also submit the polymorphisms that they find in tumors
                count += 1
            alt, allele, letters = at + 1, allele + 1, True
    return bounds[:count], pos[:count], frequency[:count], origin[:count]


class Records:
    """The records in a block of a VCF's text."""

    def __init__(self, path: Path, block: bytearray) -> None:
        block += b"\n"
        self.block, self.text = block, np.frombuffer(block, np.uint8)
        self.rows = find_records(self.text)
        if (bad := self.rows[self.rows[:, POS] == MALFORMED, START]).size:
            line = block[bad[0] : block.index(b"\n", bad[0])][:60].decode(errors="replace")
            raise InputError(path, f"this line is not a VCF record: {line!r}", "Mend it, or copy the file again")

    def _contig(self, start: int) -> str:
        return self.block[start : self.block.index(b"\t", start)].decode(errors="replace")

    def by_contig(self) -> dict[str, NDArray[np.int64]]:
        names = self.rows[:, NAME]
        mixed = (names != names[:1]).any()
        rows = self.rows[np.argsort(names, kind="stable")] if mixed else self.rows
        groups = np.split(rows, np.flatnonzero(np.diff(rows[:, NAME])) + 1) if mixed else [rows]
        return {self._contig(group[0, START]): group for group in groups if len(group)}

    def sample(self, rows: NDArray[np.int64], count: int) -> list[tuple[str, int, str]]:
        """Contig, position and REF of at most `count` rows, evenly spread."""
        some = rows[:: len(rows) // count + 1].tolist()
        refs = (self.block[row[REF] : row[REF_END]].decode("latin-1").upper() for row in some)
        return [(self._contig(row[START]), row[POS], ref) for row, ref in zip(some, refs, strict=True)]

    def _near(self, rows: Ints, spans: Spans) -> Ints:
        """Leave out the plain SNVs outside `spans`. They are most of a resource, and normalizing never moves them."""
        after_alt = self.text[np.minimum(rows[:, REF] + 3, len(self.text) - 1)]
        keep = (rows[:, REF_END] - rows[:, REF] != 1) | (after_alt != _TAB) | inside(spans, rows[:, POS])
        return rows.compress(keep, axis=0)

    def sites(self, rows: Ints, spans: Spans, reference: Reference | None, contig: str) -> Sites:
        """The normalized alleles in `spans`, with the single bases of multi-base ones."""
        bounds, written, frequency, origin = read_alleles(self.text, self._near(rows, spans))
        alleles = left_align(Packed(self.text, bounds, written), reference, contig)
        bases, split = single_bases(alleles)
        bounds, pos, source = alleles.bounds, alleles.pos, np.arange(len(written))
        if len(split):
            bounds, pos, source = np.vstack([bounds, bases.bounds]), np.r_[pos, bases.pos], np.r_[source, split]
        snv = (bounds[:, 1] - bounds[:, 0] == 1) & (bounds[:, 3] - bounds[:, 2] == 1)
        keys, alt_base = packed_keys(alleles.text, bounds), _BASE[alleles.text[bounds[:, 2]]] * snv
        sites = Sites(pos, keys, frequency[source], marked_somatic(origin, frequency)[source], alt_base)
        # What moves further would be found or missed depending on the spans asked for.
        keep = inside(spans, pos) & (np.abs(pos - written[source]) <= MARGIN)
        return sites if keep.all() else sites.take(keep)


def widened(spans: Spans) -> Spans:
    """Where a record may stand whose normalized allele lies in `spans`."""
    return merge_spans(np.maximum(spans + np.array([-MARGIN, MARGIN]), 0))
