"""Fisher's exact test of a table [[a, b], [c, d]]."""

from somacall.kernels import kernel


@kernel
def fisher_exact(a: int, b: int, c: int, d: int, two_sided: bool, least: float) -> float:
    """The chance of a table as unlikely, or if one-sided of so large an `a`. It is only exact down to `least`."""
    row, column, total = a + b, a + c, a + b + c + d
    lowest, highest = max(0, row + column - total), min(row, column)
    # Each table's chance relative to the likeliest, by the hypergeometric recurrence: no factorials, no overflow.
    mode = min(max((row + 1) * (column + 1) // (total + 2), lowest), highest)
    rest, observed = total - row - column, 1.0
    for x in range(min(a, mode), max(a, mode)):
        ratio = (row - x) * (column - x) / ((x + 1.0) * (rest + x + 1.0))
        observed *= ratio if a > mode else 1 / ratio
    if observed < least / 10:
        return least if two_sided or a > mode else 1.0
    limit = observed * (1 + 1e-7)
    whole, tail = 1.0, 1.0 if (limit >= 1 if two_sided else mode >= a) else 0.0
    for step in (1, -1):
        chance, x = 1.0, mode
        while lowest <= x + step <= highest and chance > observed * 1e-7:
            if step > 0:
                chance *= (row - x) * (column - x) / ((x + 1.0) * (rest + x + 1.0))
            else:
                chance *= x * (rest + x) / ((row - x + 1.0) * (column - x + 1.0))
            x, whole = x + step, whole + chance
            tail += chance if (chance <= limit if two_sided else x >= a) else 0.0
    return min(max(tail / whole, least), 1.0)
