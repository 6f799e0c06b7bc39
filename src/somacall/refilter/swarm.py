"""Particle swarm search for the cut-offs that maximize alpha (1 - cFPR) + (1 - alpha) TPR.

Each statistic has a ladder of levels, from 0, which fails nothing, to the strictest. The calls that pass a
level are a row of bits, so a particle's fitness is a few ANDs and a count of bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import inline, kernel

Bits = NDArray[np.uint64]
Ints = NDArray[np.int64]

_INERTIA, _PULL = 0.7298, 1.4962  # the constriction values of Clerc and Kennedy (2002)
_ONES, _PAIRS, _NIBBLES, _BYTES = (np.uint64(0xFFFFFFFFFFFFFFFF // n) for n in (3, 5, 17, 255))
_DRAWS = 1 << 16
STATISTICS_AT_ONCE = 6


class Problem(NamedTuple):
    """True and false calls as bits by (statistic, level, word). Spare statistics pass everything."""

    true: Bits
    false: Bits
    levels: Ints

    @classmethod
    def of(cls, true_reach: Ints, false_reach: Ints, levels: Ints) -> "Problem":
        """From the highest level that each call (row) passes in each statistic (column)."""
        tables = []
        for reach in (true_reach, false_reach):
            passes = np.zeros((STATISTICS_AT_ONCE, levels.max(), -(-len(reach) // 64) * 64), bool)
            passes[:, :, : len(reach)] = True
            passes[: len(levels), :, : len(reach)] = reach.T[:, None, :] >= np.arange(levels.max())[:, None]
            tables.append(np.packbits(passes, axis=2).view(np.uint64))
        return cls(tables[0], tables[1], levels)


@inline
def _kept(bits: Bits, cell: Ints) -> int:
    total = np.uint64(0)
    a, b, c, d, e, f = cell[0], cell[1], cell[2], cell[3], cell[4], cell[5]
    for w in range(bits.shape[2]):
        x = bits[0, a, w] & bits[1, b, w] & bits[2, c, w] & bits[3, d, w] & bits[4, e, w] & bits[5, f, w]
        x -= x >> np.uint64(1) & _ONES  # LLVM knows these lines as a count of bits
        x = (x & _PAIRS) + (x >> np.uint64(2) & _PAIRS)
        total += ((x + (x >> np.uint64(4))) & _NIBBLES) * _BYTES >> np.uint64(56)
    return int(total)


@kernel
def _swarm_search(
    true: Bits, false: Bits, levels: Ints, gain: float, loss: float, place: np.ndarray, draws: np.ndarray, shifts: Ints
) -> Ints:
    """The best cell found. `place` is (statistic, particle); `shifts` say where to read the random `draws`."""
    size, particles = place.shape
    speed, own_best, own_fitness = np.zeros_like(place), place.copy(), np.full(particles, -np.inf)
    cells, moved = np.zeros((size, particles), np.int32), np.ones(particles, np.bool_)
    cell, best, leader = np.zeros(STATISTICS_AT_ONCE, np.int64), -np.inf, 0
    for generation in range(len(shifts)):
        for d in range(size):
            top, target = levels[d] - 0.5, own_best[d, leader]
            own, social = draws[shifts[generation, d, 0] :], draws[shifts[generation, d, 1] :]
            xs, vs, bests, at = place[d], speed[d], own_best[d], cells[d]
            for i in range(particles if generation else 0):
                vs[i] = _INERTIA * vs[i] + own[i] * (bests[i] - xs[i]) + social[i] * (target - xs[i])
                xs[i] = min(max(xs[i] + vs[i], 0.0), top)
            for i in range(particles):
                moved[i] |= np.int32(xs[i]) != at[i]
                at[i] = np.int32(xs[i])
        for i in range(particles):
            if not moved[i]:
                continue
            moved[i] = False
            for d in range(size):
                cell[d] = cells[d, i]
            fitness = gain * _kept(true, cell)
            if fitness > own_fitness[i]:  # else the false calls, which are most, need no counting
                fitness -= loss * _kept(false, cell)
            if fitness > own_fitness[i]:
                own_fitness[i] = fitness
                for d in range(size):
                    own_best[d, i] = place[d, i]
                if fitness > best:
                    best, leader = fitness, i
    return own_best[:, leader].astype(np.int64)


def _along(problem: Problem, gain: float, loss: float, cell: Ints, axis: int) -> NDArray[np.float64]:
    """The fitness at each level of one statistic."""
    others = [d for d in range(len(cell)) if d != axis]
    kept = [
        np.bitwise_count(bits[axis, : problem.levels[axis]] & np.bitwise_and.reduce(bits[others, cell[others]])).sum(
            axis=1
        )
        for bits in (problem.true, problem.false)
    ]
    return gain * kept[0] - loss * kept[1]


def search(
    problem: Problem, gain: float, loss: float, particles: int, generations: int, rng: np.random.Generator
) -> Ints:
    """The levels at which `gain` per true call kept, less `loss` per false one, is greatest."""
    levels = problem.levels
    # Most cut-offs are best left mild, so that is where more particles start.
    place = rng.random((len(levels), particles)) ** 2 * (levels[:, None] - 0.5)
    draws, shifts = (_PULL * rng.random(_DRAWS + particles), rng.integers(_DRAWS, size=(generations, len(levels), 2)))
    cell = _swarm_search(*problem, gain, loss, place, draws, shifts)
    # Many cells tie. A test that adds nothing is switched off; another is set midway between two calls.
    for _ in range(3):
        for axis in range(len(levels)):
            fitness = _along(problem, gain, loss, cell, axis)
            ties = np.flatnonzero(fitness == fitness.max())
            cell[axis] = ties[len(ties) // 2] if ties[0] else 0
    return cell
