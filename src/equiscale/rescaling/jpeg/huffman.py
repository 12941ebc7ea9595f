"""The symbols of a baseline scan, and the shortest codes for them (ITU-T T.81, annexes C and F)."""

import numpy as np

END_OF_BLOCK, SIXTEEN_ZEROS = 0x00, 0xF0
LONGEST_CODE = 16
TABLES = 4  # luma DC, luma AC, chroma DC, chroma AC

SIZES = np.frexp(np.arange(4096))[1].astype(np.uint8)
"""The bits that each magnitude needs."""


def to_symbols(blocks: np.ndarray, is_chroma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The symbols of (count, 64) blocks whose DC values are differences, and the bits that follow each.

    A symbol has its table's number in its high byte.
    """
    values = np.zeros((len(blocks), 65), np.int16)  # the last column stands for the end of the block
    values[:, :64] = blocks
    coded = values != 0
    coded[:, 0], coded[:, 64] = True, blocks[:, 63] == 0
    places = np.flatnonzero(coded).astype(np.int32)
    block, position = np.divmod(places, 65)
    value = values.ravel()[places]
    size = SIZES[np.abs(value)]
    zeros = (np.diff(places, prepend=np.int32(-1)) - 1) * (position % 64 > 0)
    table = (2 * is_chroma[block] + (position > 0)).astype(np.uint16) << 8
    symbols = (table | (zeros & 15) << 4 | size).astype(np.uint16)
    bits = ((value - (value < 0)) & ((np.int16(1) << size) - 1)).astype(np.uint16)
    long_runs = np.flatnonzero(zeros >= 16)
    before = np.repeat(long_runs, zeros[long_runs] >> 4)
    return np.insert(symbols, before, table[before] | SIXTEEN_ZEROS), np.insert(bits, before, 0)


def code_lengths(counts: np.ndarray) -> np.ndarray:
    """The best lengths for 256 symbols' counts, by package-merge. An unused symbol gets 0."""
    used = np.flatnonzero(counts)
    used = used[np.argsort(counts[used], kind="stable")]
    leaves = np.concatenate([[0], counts[used]])  # the rarest takes the code of all ones, which is forbidden
    weights, is_leaf = leaves[:0], []
    for _ in range(LONGEST_CODE):
        merged = np.concatenate([leaves, weights[: len(weights) // 2 * 2].reshape(-1, 2).sum(1)])
        order = np.argsort(merged, kind="stable")
        weights = merged[order]
        is_leaf.append(order < len(leaves))
    lengths, taken = np.zeros(256, np.int64), 2 * len(used)
    for level in reversed(is_leaf):
        lightest = int(np.count_nonzero(level[:taken]))
        lengths[used[: max(lightest - 1, 0)]] += 1
        taken = 2 * (taken - lightest)
    return lengths


def canonical_order(lengths: np.ndarray) -> np.ndarray:
    """The symbols that have codes, as a file lists them."""
    used = np.flatnonzero(lengths)
    return used[np.argsort(lengths[used], kind="stable")]


def canonical_codes(lengths: np.ndarray) -> np.ndarray:
    order, codes = canonical_order(lengths), np.zeros(256, np.int64)
    spare_bits = LONGEST_CODE - lengths[order]
    spans = 1 << spare_bits
    codes[order] = (np.cumsum(spans) - spans) >> spare_bits
    return codes
