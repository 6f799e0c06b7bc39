"""A record's optional tags, read in kernels. A damaged tag ends the search; nothing past the record is read."""

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import kernel

MI, RX, MC, DX = (int.from_bytes(name, "big") for name in (b"MI", b"RX", b"MC", b"dx"))
TEXT, _HEX, _ARRAY = b"ZHB"
_WIDTHS = np.array(
    [dict(zip(b"AcCsSiIfd", (1, 1, 1, 2, 2, 4, 4, 4, 8), strict=True)).get(code, 0) for code in range(256)]
)


@kernel
def find_tag(data: NDArray[np.uint8], at: int, name: int) -> tuple[int, int]:
    """Where a tag's value starts and ends, among the tags from `at` on; (0, 0) without it. Its type lies before it."""
    while at + 3 < len(data):
        kind, start = data[at + 2], at + 3
        end = start + _WIDTHS[kind]
        if kind in (TEXT, _HEX):
            while end < len(data) and data[end]:
                end += 1
        elif kind == _ARRAY and start + 5 <= len(data):
            count = 0
            for offset in range(4):
                count |= int(data[start + 1 + offset]) << 8 * offset
            end = start + 5 + count * _WIDTHS[data[start]]
        elif end == start:
            break
        if end > len(data):
            break
        if int(data[at]) << 8 | int(data[at + 1]) == name:
            return start, end
        at = end + (kind in (TEXT, _HEX))
    return 0, 0
