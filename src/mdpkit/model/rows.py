"""Checks, shares and packs rows of successors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._arithmetic import add, add_product, divide
from mdpkit._jit import Codes, Floats, Indices, Ints, jitable, kernel
from mdpkit._threads import over_blocks
from mdpkit.errors import LimitError
from mdpkit.model.dynamics import END, UNIT, Dynamics

MAX_ENTRIES = 2**32 - 1
_ROWS_MERGED_AT_ONCE = 100_000


class RawRows(NamedTuple):
    """Rows as they were given: in any order, with repeats, zeros and END among the successors."""

    offsets: Ints  # [rows + 1]
    successor: Codes  # [entries]
    probability: Floats  # [entries]
    end: Floats  # [rows] a further probability of ending


class Survey(NamedTuple):
    total: Floats  # [rows] all of a row's probability
    valid: bool  # no probability is negative, and every successor is a state or END
    tidy: bool  # successors are states in increasing order, with positive probabilities


def survey(rows: RawRows, states: int) -> Survey:
    total = np.empty(len(rows.end))
    found = over_blocks(_survey, len(total), len(rows.successor) + 4 * len(total), rows, states, total)
    return Survey(total, all(valid for valid, _ in found), all(tidy for _, tidy in found))


@kernel(reorder=True)
def _survey(rows: RawRows, states: int, total: Floats, lo: int, hi: int) -> tuple[bool, bool]:
    invalid, untidy = 0, 0
    first, last = np.uint64(rows.offsets[lo]), np.uint64(rows.offsets[hi])
    for k in range(first, last):
        invalid += (rows.probability[k] < 0) | (rows.successor[k] < END) | (rows.successor[k] >= states)
        untidy += (rows.probability[k] == 0) | (rows.successor[k] == END)
    for row in range(lo, hi):
        start, stop = np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])
        mass, previous = rows.end[row], np.int32(-1)
        for k in range(start, stop):
            mass += rows.probability[k]
            untidy += rows.successor[k] <= previous
            previous = rows.successor[k]
        total[row] = mass
    return invalid == 0, untidy == 0


def expected_rewards(rows: RawRows, reward: Floats) -> tuple[Floats, float, bool]:
    """Each row's mean reward; its error beyond two roundings; and whether any row's rewards differ."""
    mean = np.empty(len(rows.end))
    found = over_blocks(_expected_rewards, len(mean), 3 * len(reward), rows, reward, mean)
    return mean, max(error for error, _ in found), any(varies for _, varies in found)


@kernel()
def _expected_rewards(rows: RawRows, reward: Floats, mean: Floats, lo: int, hi: int) -> tuple[float, bool]:
    error, any_varies = 0.0, False
    for row in range(lo, hi):
        start, stop = rows.offsets[row], rows.offsets[row + 1]
        varies = False
        for k in range(start + 1, stop):
            varies |= reward[k] != reward[start]
        if not varies:
            mean[row] = reward[start] if stop > start else 0.0
            continue
        any_varies = True
        high, low, mass, mass_low, size, infinite = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for k in range(start, stop):
            if rows.probability[k] > 0 and not math.isfinite(reward[k]):
                infinite += reward[k]
            elif rows.probability[k] > 0:
                high, low = add_product(high, low, rows.probability[k], reward[k])
                mass, mass_low = add(mass, mass_low, rows.probability[k])
                size += rows.probability[k] * abs(reward[k])
        if infinite != 0 or size == 0:
            mean[row] = infinite
            continue
        high, low = divide(high, low, mass, mass_low)
        mean[row], size = high + low, size / mass
        if abs(mean[row]) <= 2 * UNIT * size:
            # A fair bet typed in decimals must pay exactly nothing: at discount 1 the sign decides.
            error = max(error, abs(mean[row]) + 4 * ((stop - start) * UNIT) ** 2 * size)
            mean[row] = 0.0
        elif abs(mean[row]) <= 4 * (stop - start) ** 2 * UNIT * size:
            error = max(error, 4 * ((stop - start) * UNIT) ** 2 * size)
    return error, any_varies


def pack(
    rows: RawRows,
    checked: Survey,
    first_pair: Indices,
    reward: Floats,
    source: Ints,
) -> Dynamics:
    """Dynamics whose pairs use the rows `source`, or stop at once where that is -1. The rows are copied."""
    moving = source >= 0
    stops = not moving.all()
    used = source[moving] if stops else source
    lengths = np.subtract(rows.offsets[1:], rows.offsets[:-1], dtype=np.uint32, casting="unsafe")
    distinct, row = _share(rows, used, lengths)
    shared = len(distinct) < len(used)
    if stops:
        row, moving_row = np.full(len(source), len(distinct), np.uint32), row
        row[moving] = moving_row
    lengths = lengths.take(distinct)
    entries = int(lengths.sum())
    if entries > MAX_ENTRIES:
        raise LimitError(f"The model has {entries:,} transitions; at most {MAX_ENTRIES:,} can be stored.")

    row_start, end = np.empty(len(distinct) + 2, np.uint32), np.empty(len(distinct) + 1)
    lengths.cumsum(out=row_start[1:-1])
    row_start[0], row_start[-1], end[-1] = 0, entries, 1
    packed = _Packed(row_start, np.empty(entries, np.uint32), np.empty(entries), end)
    ascending, roundings, arguments = True, 0, (rows, distinct, checked.total, packed)
    if checked.tidy:
        roundings = max(over_blocks(_copy, len(distinct), entries + 4 * len(distinct), *arguments))
    else:
        seen = np.zeros(len(first_pair) - 1, np.uint32)
        for lo in range(0, len(distinct), _ROWS_MERGED_AT_ONCE):
            in_order, rounded = _merge(*arguments, seen, lo, min(lo + _ROWS_MERGED_AT_ONCE, len(distinct)))
            ascending, roundings = ascending and in_order, max(roundings, rounded)
        row_start[-1] = row_start[-2]
        packed.successor.resize(int(row_start[-1]), refcheck=False)
        packed.probability.resize(int(row_start[-1]), refcheck=False)
    return Dynamics(
        first_pair,
        reward,
        row,
        *packed,
        longest_row=int(lengths.max(initial=0)),
        shared=shared,
        ascending=ascending,
        can_end=stops or bool(packed.end[:-1].any()),
        probability_error=roundings * UNIT,
    )


class _Packed(NamedTuple):
    row_start: Indices
    successor: Indices
    probability: Floats
    end: Floats


@jitable()
def _divisor(rows: RawRows, total: Floats, row: int) -> float:
    """A sum that is 1 but for its own rounding stays as given, so the bound is about the same doubles."""
    return (
        1.0
        if abs(total[row] - 1) <= (rows.offsets[row + 1] - rows.offsets[row] + 2) * UNIT
        else float(total[row])
    )


@kernel()
def _copy(rows: RawRows, which: Ints, total: Floats, packed: _Packed, lo: int, hi: int) -> int:
    """Returns how often a probability was rounded."""
    roundings = 0
    for row in range(lo, hi):
        source, to = np.uint64(rows.offsets[which[row]]), packed.row_start[row]
        length, by = np.uint64(packed.row_start[row + 1] - to), _divisor(rows, total, which[row])
        for k in range(length):
            packed.successor[to + k] = rows.successor[source + k]
            packed.probability[to + k] = rows.probability[source + k]
        if by != 1:
            roundings = 1
            for k in range(length):
                packed.probability[to + k] /= by
        packed.end[row] = rows.end[which[row]] / by
    return roundings


@kernel()
def _merge(
    rows: RawRows, which: Ints, total: Floats, packed: _Packed, seen: Indices, lo: int, hi: int
) -> tuple[bool, int]:
    """Copy rows, adding up repeated successors. `seen` holds where each state was last written, plus one."""
    ascending, roundings = True, 0
    to = np.int64(packed.row_start[lo])
    for row in range(lo, hi):
        start, end, merged = to, rows.end[which[row]], 0
        for k in range(rows.offsets[which[row]], rows.offsets[which[row] + 1]):
            successor, probability = rows.successor[k], rows.probability[k]
            if probability == 0:
                continue
            if successor == END:
                merged += end > 0
                end += probability
            elif seen[successor] > start:
                packed.probability[seen[successor] - 1] += probability
                merged += 1
            else:
                ascending &= to == start or packed.successor[to - 1] < successor
                packed.successor[to], packed.probability[to] = successor, probability
                to += 1
                seen[successor] = to
        by = _divisor(rows, total, which[row])
        if by != 1:
            for k in range(start, to):
                packed.probability[k] /= by
        packed.end[row], packed.row_start[row + 1] = end / by, to
        roundings = max(roundings, merged + (by != 1))
    return ascending, roundings


def _share(rows: RawRows, used: Ints, lengths: Indices) -> tuple[Ints, Indices]:
    """The distinct rows among `used` and each one's place among them, if that halves the entries."""
    count = len(used)
    if count > 4096:
        # If rows come in twos on average, a sample of this size holds about 30 repeats.
        scattered = np.arange(8 * math.isqrt(count)) ** 2 * 40_503 % 2_147_483_647 % count
        sample = used[np.unique(scattered)]
        distinct, place = _distinct(rows, sample)
        if (np.bincount(place) > 1).sum() < 8 and 2 * lengths[distinct].sum() > lengths[sample].sum():
            return used, np.arange(count, dtype=np.uint32)
    distinct, place = _distinct(rows, used)
    if 2 * lengths[distinct].sum() > lengths[used].sum():
        return used, np.arange(count, dtype=np.uint32)
    return distinct, place


def _distinct(rows: RawRows, used: Ints) -> tuple[Ints, Indices]:
    table = np.zeros(4 << len(used).bit_length() >> 1, np.uint32)
    distinct, place = np.empty(len(used), np.int64), np.empty(len(used), np.uint32)
    count = _find_distinct(rows, rows.probability.view(np.uint64), used, table, distinct, place)
    return distinct[:count], place


@kernel()
def _find_distinct(
    rows: RawRows, bits: NDArray[np.uint64], used: Ints, table: Indices, distinct: Ints, place: Indices
) -> int:
    count, mask = 0, np.uint64(len(table) - 1)
    for position in range(len(used)):
        row = used[position]
        start, stop = rows.offsets[row], rows.offsets[row + 1]
        digest = np.uint64(stop - start)
        for k in range(start, stop, (stop - start) // 8 + 1):
            digest = (digest ^ bits[k]) + np.uint64(rows.successor[k])
            digest = (digest ^ (digest >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        found = count
        # Sharing is optional, so a crowded slot gives up rather than search on.
        for probe in range(6):
            slot = ((digest >> np.uint64(32)) + np.uint64(probe)) & mask
            if table[slot] == 0:
                table[slot] = count + 1
                break
            other = distinct[table[slot] - 1]
            if (
                rows.offsets[other + 1] - rows.offsets[other] != stop - start
                or rows.end[other] != rows.end[row]
            ):
                continue
            mine, theirs, differences = np.uint64(start), np.uint64(rows.offsets[other]), 0
            for j in range(np.uint64(stop - start)):
                differences += (bits[mine + j] != bits[theirs + j]) | (
                    rows.successor[mine + j] != rows.successor[theirs + j]
                )
            if differences == 0:
                found = table[slot] - 1
                break
        place[position] = found
        if found == count:
            distinct[count] = row
            count += 1
    return count
