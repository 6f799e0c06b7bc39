"""The search for subsets of truth and query that spell the same two haplotypes.

This is the idea of RTG's vcfeval. Variants are taken in order of position; each is left
out or placed on one or both haplotypes of its side, and a path lives as long as both sides spell the same
bases. Of the paths that come back into step, the one with the most variants wins.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

MAX_PATHS = 2000  # only dense calls in one long repeat reach this; the paths with fewest variants then go
_STRIDE = 128  # bases fetched at a time while a path is out of step

Fetch = Callable[[int, int], bytes]


class Placements(NamedTuple):
    """The ways to write one change within its record's REF, as (start, end, bases), leftmost first."""

    placements: tuple[tuple[int, int, bytes], ...]

    @classmethod
    def of(cls, pos: int, ref: bytes, alt: bytes) -> "Placements":
        prefix, suffix = _shared(ref, alt), _shared(ref[::-1], alt[::-1])
        shortest = min(len(ref), len(alt))
        # The anchor base stays where the caller put it, so that a change of that base comes first.
        first = min(prefix, max(1, shortest - suffix))
        cuts = ((left, min(suffix, shortest - left)) for left in range(first, prefix + 1))
        return cls(tuple((pos + a, pos + len(ref) - b, alt[a : len(alt) - b]) for a, b in cuts))


class Variant(NamedTuple):
    start: int
    end: int
    number: int
    is_query: bool
    choices: tuple[tuple[Placements | None, Placements | None], ...]  # what it may put on the two haplotypes

    @classmethod
    def of(cls, number: int, is_query: bool, alleles: Sequence[Placements], copies: int | None) -> "Variant":
        """`copies` is how many haplotypes must carry one of the alleles; None leaves that open."""
        options: list[Placements | None] = [*alleles, None]
        if copies is None:
            choices = tuple(product(options, options))[:-1]
        elif len(alleles) == 1 and copies > 1:
            choices = ((alleles[0], alleles[0]),)
        else:
            choices = tuple(permutations(options if len(alleles) == 1 else options[:-1], 2))
        start, end, _ = min(allele.placements[0] for allele in alleles)
        return cls(start, end, number, is_query, choices)


class _Haplotype(NamedTuple):
    """How far each side has read the reference, and the bases it has spelled ahead of the other side."""

    truth_at: int
    query_at: int
    truth_ahead: bytes = b""
    query_ahead: bytes = b""


class _Path(NamedTuple):
    count: int  # type: ignore[assignment]
    open: tuple[Variant, ...]  # taken since the sides were last in step
    closed: tuple  # earlier such groups, as a linked list: (group, rest) or ()


# The two haplotypes, and which sides have an open variant (1 truth, 2 query): all that the future depends on.
_Paths = dict[tuple[_Haplotype, _Haplotype, int], _Path]


class Replay:
    """One stretch of the search, from a place where truth and query are in step."""

    def __init__(self, fetch: Fetch, start: int) -> None:
        self._fetch = fetch
        self._at = start
        level = _Haplotype(start, start)
        self._paths: _Paths = {(level, level, 0): _Path(0, (), ())}
        self.crowded = False

    @property
    def decided(self) -> bool:
        """Whether only the path that is in step is left."""
        return len(self._paths) == 1

    def groups(self) -> Iterator[tuple[Variant, ...]]:
        """The best path's variants, in groups whose truth and query spell the same."""
        closed = next(path for key, path in self._paths.items() if not key[2]).closed
        while closed:
            group, closed = closed
            yield group

    def offer(self, variant: Variant) -> None:
        """Fork every path over a variant that starts where the search stands."""
        bases = self._fetch(self._at, max(allele.placements[-1][1] for pair in variant.choices
                                          for allele in pair if allele))  # fmt: skip
        for (first, second, sides), path in list(self._paths.items()):
            longer = _Path(path.count + 1, (*path.open, variant), path.closed)
            for one, other in variant.choices:
                a = self._place(first, one, variant.is_query, bases)
                b = self._place(second, other, variant.is_query, bases)
                if a and b:
                    _keep(self._paths, a, b, sides | 1 << variant.is_query, longer)

    def advance(self, to: int) -> None:
        """Spell the reference up to `to`, and drop the paths whose sides then differ."""
        while self._at < to:
            end = to if self.decided else min(to, self._at + _STRIDE)
            bases = b"" if self.decided else self._fetch(self._at, end)
            level = _Haplotype(end, end)
            paths: _Paths = {}
            for (first, second, sides), path in self._paths.items():
                a = self._spell(first, end, bases)
                b = a and self._spell(second, end, bases)
                if not (a and b):
                    continue
                if a != level or b != level or not sides:
                    _keep(paths, a, b, sides, path)
                elif sides == 3:  # variants of one side alone that cancel each other match nothing
                    _keep(paths, a, b, 0, _Path(path.count, (), (path.open, path.closed)))
            self._paths, self._at = paths, end
        if len(self._paths) > MAX_PATHS:
            ranked = sorted(self._paths.items(), key=lambda item: (item[0][2] > 0, -item[1].count))
            self._paths, self.crowded = dict(ranked[:MAX_PATHS]), True

    def _spell(self, haplotype: _Haplotype, end: int, bases: bytes) -> _Haplotype | None:
        truth_at, query_at, truth, query = haplotype
        truth += bases[truth_at - self._at :]
        query += bases[query_at - self._at :]
        return _agreed(max(truth_at, end), max(query_at, end), truth, query)

    def _place(
        self, haplotype: _Haplotype, allele: Placements | None, is_query: bool, bases: bytes
    ) -> _Haplotype | None:
        if allele is None:
            return haplotype
        truth_at, query_at, truth, query = haplotype
        at = query_at if is_query else truth_at
        for start, end, spelled in allele.placements:
            if start >= at:
                added = bases[at - self._at : start - self._at] + spelled
                if is_query:
                    return _agreed(truth_at, end, truth, query + added)
                return _agreed(end, query_at, truth + added, query)
        return None


def _agreed(truth_at: int, query_at: int, truth: bytes, query: bytes) -> _Haplotype | None:
    if truth.startswith(query):
        return _Haplotype(truth_at, query_at, truth[len(query) :], b"")
    if query.startswith(truth):
        return _Haplotype(truth_at, query_at, b"", query[len(truth) :])
    return None


def _keep(paths: _Paths, a: _Haplotype, b: _Haplotype, sides: int, path: _Path) -> None:
    key = (a, b, sides) if a <= b else (b, a, sides)  # phase is not compared, so the two may swap
    if key not in paths or paths[key].count < path.count:
        paths[key] = path


def _shared(a: bytes, b: bytes) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
