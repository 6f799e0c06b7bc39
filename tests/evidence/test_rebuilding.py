"""The kernels of rebuilding, against plain versions and their invariants."""

import numpy as np
import pytest

from somacall.evidence.rebuilding.changes import Change, applied, as_array, as_one
from somacall.evidence.rebuilding.differences import _JUMP_COST, _WORD, _chain, _matches, difference, pieces
from somacall.evidence.rebuilding.distance import Sequences, best_fits, distances


def codes(rng, size):
    return rng.choice(np.array([1, 2, 4, 8], np.uint8), size)


def plain_fit(pattern, text):
    column, scores = list(range(len(pattern) + 1)), [len(pattern)]
    for base in text:
        following = [0]
        for row, wanted in enumerate(pattern):
            following.append(min(column[row] + (wanted != base), column[row + 1] + 1, following[row] + 1))
        column = following
        scores.append(column[-1])
    return min(scores), scores.index(min(scores))


@pytest.mark.parametrize("size", [1, 20, 63, 64, 65, 128, 200])
def test_the_best_fit_equals_a_plain_table(size):
    rng = np.random.default_rng(size)
    for noise in (0.02, 0.2, 1):
        text = codes(rng, size + 40)
        pattern = np.where(rng.random(size + 5) < noise, codes(rng, size + 5), text[10 : size + 15])
        pattern = np.delete(pattern, rng.choice(size + 5, 5, replace=False))
        edits, ends = distances(
            Sequences.of([pattern.tobytes(), pattern[:9].tobytes()]), Sequences.of([text.tobytes()])
        )
        for row, bases in enumerate((pattern, pattern[:9])):
            assert (edits[row, 0], ends[row, 0]) == plain_fit(bases.tolist(), text.tolist())
            assert best_fits(Sequences.of([bases.tobytes()]), text)[0] == edits[row, 0]


@pytest.mark.parametrize("seed", range(4))
def test_many_reads_fit_haplotypes_that_branch_anywhere(seed):
    rng = np.random.default_rng(seed)
    first = codes(rng, 90)
    cuts = rng.integers(0, 91, (5, 2))
    haplotypes = [first, *(np.concatenate([first[:a], codes(rng, 2), first[b:]]) for a, b in cuts), first[:40]]
    reads = [haplotypes[rng.integers(7)][rng.integers(20) : rng.integers(20, 130)] for _ in range(11)]
    edits, ends = distances(*(Sequences.of([bases.tobytes() for bases in some]) for some in (reads, haplotypes)))
    for row, column in np.ndindex(edits.shape):
        assert (edits[row, column], ends[row, column]) == plain_fit(reads[row].tolist(), haplotypes[column].tolist())


@pytest.mark.parametrize("seed", range(6))
def test_a_repeat_gives_its_longest_matches_and_their_best_chain(seed):
    rng = np.random.default_rng(seed)
    repeat = np.resize(codes(rng, 1 + 2 * seed), 400)
    sequence, reference = (np.where(rng.random(n) < 0.03, codes(rng, n), repeat[:n]) for n in (150, 400))
    plain = set()
    for diagonal in range(-150, 400):
        same = [0 <= at + diagonal < 400 and base == reference[at + diagonal] for at, base in enumerate(sequence)]
        runs = np.flatnonzero(np.diff([0, *same, 0])).reshape(-1, 2).tolist()
        plain |= {(start, end, diagonal) for start, end in runs if end - start >= _WORD}
    found = _matches(sequence, reference, 0, 400)
    assert set(map(tuple, found.tolist())) <= plain
    assert sorted(found[:, 1] - found[:, 0]) == sorted(end - start for start, end, _ in plain)[-256:]

    def gain(before, after):
        return after[1] - max(after[0], before[1]) - _JUMP_COST[abs(after[2] - before[2])]

    scores = []
    for match in found.tolist():
        earlier = zip(scores, found.tolist(), strict=False)
        scores.append(max([match[1] - match[0], *(s + gain(one, match) for s, one in earlier if one[0] < match[0])]))
    chained = found[_chain(found)].tolist()
    assert chained[0][1] - chained[0][0] + sum(map(gain, chained, chained[1:])) == pytest.approx(max(scores))


@pytest.mark.parametrize("seed", range(40))
def test_the_differences_of_a_junction_spell_its_allele(seed):
    rng = np.random.default_rng(seed)
    bases = codes(rng, 5000)
    reference, size, new = bases.tobytes(), int(rng.integers(2, 500)), codes(rng, rng.integers(50)).tobytes()
    allele = Change(2500, size, new) if seed % 2 else Change(2500, 0, new + reference[2500 - size : 2500])
    junction = applied(reference, [allele], 2440, 3500)[: 120 + len(new)]
    found = pieces(reference, difference(as_array(junction), 60, bases, 2500))
    assert as_one(reference, found) == as_one(reference, (allele,))


def test_an_end_that_folds_back_is_no_allele():
    rng = np.random.default_rng(0)
    bases = codes(rng, 5000)
    bases[2510:2530] = 8 // bases[2440:2460][::-1]  # the arms of a hairpin
    folded = np.concatenate([bases[2400:2500], 8 // bases[2440:2470][::-1]])
    assert difference(folded, 100, bases, 2500) is None
