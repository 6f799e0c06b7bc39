"""`=` for a base that matches the reference, as `samtools calmd -e` writes it."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import N
from somacall.formats.records import ALIGNED, ON_READ, ON_REFERENCE, base_at, operation_at, set_base
from somacall.kernels import kernel


@kernel
def spell_out(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], starts: NDArray[np.int64], reference: NDArray[np.uint8]
) -> None:
    """Put the reference's base in place of each. `starts` are the reads' places in `reference`."""
    for index, read in enumerate(reads):
        pos, query = starts[index], 0
        for step in range(read["n_cigar"]):
            kind, size = operation_at(buffer, read["cigar"] + 4 * step)
            for offset in range(size * (ON_READ >> kind & 1)):
                if not base_at(buffer, read, query + offset):
                    code = reference[pos + offset] if ALIGNED >> kind & 1 else N
                    set_base(buffer, read["bases"], query + offset, code)
            pos, query = pos + size * (ON_REFERENCE >> kind & 1), query + size * (ON_READ >> kind & 1)
