import numpy as np
import pytest

from somacall.simulation.cigars import UNPLACED, pack, settle_ends
from somacall.simulation.repeats import find_repeats

LEFT, RIGHT = "GATCCTAGCATGGCTACGTTAGCCATGACTGC", "CGTAGGCTTACGATCGGTCAATGCCTAGTCAG"


def codes(text):
    return np.frombuffer(bytearray(text.encode()), np.uint8)


def cigar(ref, seq, place, settle=True, exact=False):
    ref, seq, place = codes(ref), codes(seq), np.array(place, np.int32)
    if settle:
        settle_ends(seq, place, ref)
    out, gaps = np.zeros(10 * len(seq), np.uint8), np.empty((len(seq) + 1, 2), np.int64)
    _, count, start, _ = pack(seq, seq, place, ref, exact, (0, 0), gaps, out, 0)
    return start, [(int(word >> 4), "MIDNSHP=X"[word & 15]) for word in out[: 4 * count].view("<u4")]


def text(alignment):
    return "".join(f"{size}{operation}" for size, operation in alignment[1])


def test_a_gap_moves_to_the_start_of_its_repeat():
    ref = LEFT + "AAAAA" + RIGHT
    assert text(cigar(ref, LEFT + "AAAA" + RIGHT, [*range(36), *range(37, 69)])) == "32M1D36M"
    assert text(cigar(ref, LEFT + "AAAAAA" + RIGHT, [*range(37), UNPLACED, *range(37, 69)])) == "32M1I37M"


def test_gaps_in_one_repeat_cancel():
    ref = LEFT + "AAAAA" + RIGHT
    assert text(cigar(ref, ref, [*range(32), *range(33, 37), UNPLACED, *range(37, 69)])) == "69M"


def test_a_long_deletion_is_clipped_only_near_an_end():
    ref = LEFT + "T" * 12 + RIGHT
    assert text(cigar(ref, LEFT + RIGHT, [*range(32), *range(44, 76)])) == "32M12D32M"
    assert text(cigar(ref, LEFT + RIGHT[:8], [*range(32), *range(44, 52)])) == "32M8S"


def test_a_gap_at_the_very_end_becomes_a_mismatch():
    assert text(cigar(LEFT + "TC", LEFT + "C", [*range(32), 33], exact=True)) == "32=1X"


@pytest.mark.parametrize("seed", range(20))
def test_moving_gaps_never_makes_a_mismatch(seed):
    rng = np.random.default_rng(seed)
    ref, seq, place = "".join(rng.choice(list("AAAC"), 120)), "", []
    for pos, base in enumerate(ref):
        if 0 < pos < 119 and rng.random() < 0.08:
            continue
        if pos and rng.random() < 0.08 and place[-1] == pos - 1:
            seq, place = seq + rng.choice(list("AC")), [*place, UNPLACED]
        seq, place = seq + base, [*place, pos]
    start, operations = cigar(ref, seq, place, settle=False, exact=True)
    assert start == 0 and sum(size for size, operation in operations if operation in "=XD") == len(ref)
    assert sum(size for size, operation in operations if operation in "=XI") == len(seq)
    # Only an insertion that meets a deletion turns into mismatches.
    lost = place.count(UNPLACED) - sum(size for size, operation in operations if operation == "I")
    assert sum(size for size, operation in operations if operation == "X") <= 2 * lost


def test_repeats():
    assert find_repeats(codes("GAAAACGTCTCTCTCTCTGNNNNNAAAC")).tolist() == [[1, 1, 4], [7, 2, 11]]
