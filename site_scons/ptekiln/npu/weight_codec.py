"""Decodes the compressed weight format that every Ethos-U reads. Vela's own decoder exits the process on bad data.

A stream is a series of slices. A slice holds a header, the weights' indices and, optionally, the length of the run
of zeros after each weight. Both are Golomb-Rice codes, cut into chunks that interleave: a chunk holds a fixed number
of unary digits from each, then the remainders that belong to the chunk before. Only the search for the chunks has to
be sequential, so a plain loop does that and NumPy does the rest.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ptekiln.npu.arithmetic import from_sign_and_magnitude
from ptekiln.npu.errors import WeightError

Integers = NDArray[np.int64]

END_OF_STREAM = 7
NO_ZERO_RUNS = 6
MAX_RUN_BITS = 3
UNCOMPRESSED = 7
MAX_INDEX_BITS = 5
INDEX_COUNT = 512
MAX_LEAD = 8
"""How far the indices may get ahead of the zero runs."""

# A chunk has twelve digits for the indices, each 0, 1 or 2. Twelve flags say which are not 0; then one more bit for
# each set flag says which of those are 2. A 2 continues its quotient, and any other digit ends it.
DIGITS = 12
ALL_FLAGS = (1 << DIGITS) - 1
FLAGS = (np.arange(ALL_FLAGS + 1)[:, None] >> np.arange(DIGITS) & 1).astype(np.int16)
SECOND_BIT = np.where(FLAGS, 1 << (FLAGS.cumsum(axis=1) - FLAGS), 0).astype(np.int16)


def decode_weights(stream: bytes, count: int) -> NDArray[np.int16]:
    """The weights in the order of the stream, which must hold exactly `count`."""
    bits = _Bits(stream)
    slices: list[NDArray[np.int16]] = []
    palette, missing = None, count
    try:
        while bits.position < bits.size:
            run_bits = bits.take(3)
            if run_bits == END_OF_STREAM:
                bits.position += -bits.position % 8
                palette = None
                continue
            header = _read_header(bits, run_bits, palette)
            palette = header.palette
            slices.append(_read_slice(bits, header, missing))
            missing -= len(slices[-1])
    except IndexError:
        raise WeightError(f"the weight stream ends inside a slice, after {len(stream):,} bytes") from None
    if missing:
        raise WeightError(f"the weight stream holds {count - missing:,} weights where the operation needs {count:,}")
    return np.concatenate(slices)


def largest_stream(count: int) -> int:
    """A size in bytes that no encoder needs for `count` weights of nine bits."""
    return 4 * count + 1024


class _Bits:
    """Fields of up to 25 bits, lowest bit first. Reading past the end raises IndexError."""

    def __init__(self, stream: bytes) -> None:
        self.size = 8 * len(stream)
        self.position = 0
        # One word for every byte offset, so that any field lies within a single word.
        self.words = np.ndarray(len(stream), "<u4", stream + bytes(3), strides=1).astype(np.int64)

    def take(self, width: int) -> int:
        value = int(self.words[self.position >> 3]) >> (self.position & 7) & ((1 << width) - 1)
        self.position += width
        return value

    def gather(self, positions: Integers, width: int) -> Integers:
        fields: Integers = self.words[positions >> 3] >> (positions & 7) & ((1 << width) - 1)
        return fields


@dataclass(frozen=True)
class _Palette:
    weights: NDArray[np.int16]
    """The weight for every index: first the listed ones, then a range of small ones."""
    uncompressed_bits: int


@dataclass(frozen=True)
class _Header:
    palette: _Palette
    indices: int
    index_bits: int
    """Of an index's remainder, which is the whole index if it is not compressed."""
    compressed: bool
    truncated: bool
    """Every digit ends a quotient, even a 2."""
    runs: int
    run_bits: int

    @property
    def run_digits(self) -> int:
        return 8 if self.run_bits == MAX_RUN_BITS else DIGITS


@dataclass
class _Chunks:
    """Where one of the two codes lies in a slice. Each list has an entry for each chunk."""

    digits: list[int] = field(default_factory=list)
    remainders_at: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    def join(self, bits: _Bits, quotients: Integers | int, total: int, width: int) -> Integers:
        """The first `total` values: the last chunk may have digits to spare."""
        remainders: Integers = np.zeros(total, np.int64)
        if width:
            counts = np.array(self.counts)
            origins = np.array(self.remainders_at) - width * (counts.cumsum() - counts)
            remainders = bits.gather(origins.repeat(counts) + np.arange(0, total * width, width), width)
        return remainders + (quotients << width)


def _read_header(bits: _Bits, run_bits: int, palette: _Palette | None) -> _Header:
    start = bits.position // 8
    indices, index_bits, truncated, new_palette = bits.take(15) + 1, bits.take(3), bits.take(1), bits.take(1)
    if new_palette:
        palette = _read_palette(bits)
    if palette is None or MAX_RUN_BITS < run_bits < NO_ZERO_RUNS or MAX_INDEX_BITS < index_bits < UNCOMPRESSED:
        raise WeightError(f"the weight stream has a malformed slice header at byte {start:,}")
    compressed = index_bits != UNCOMPRESSED
    return _Header(
        palette=palette,
        indices=indices,
        index_bits=index_bits if compressed else palette.uncompressed_bits,
        compressed=compressed,
        truncated=bool(truncated),
        # A slice with a new palette also has a run before its first weight.
        runs=0 if run_bits == NO_ZERO_RUNS else indices + new_palette,
        run_bits=run_bits,
    )


def _read_palette(bits: _Bits) -> _Palette:
    first_unlisted, last_listed, width = bits.take(5), bits.take(5), bits.take(3) + 2
    codes = np.arange(INDEX_COUNT) + first_unlisted
    if last_listed:
        listed = [bits.take(width) for _ in range(last_listed + 1)]
        codes = np.concatenate([listed, codes])[:INDEX_COUNT]
    return _Palette(from_sign_and_magnitude(codes), last_listed.bit_length() or width)


def _read_slice(bits: _Bits, header: _Header, limit: int) -> NDArray[np.int16]:
    index_chunks, run_chunks = _find_chunks(bits, header)
    quotients = _index_quotients(index_chunks, header) if header.compressed else 0
    indices = index_chunks.join(bits, quotients, header.indices, header.index_bits)
    if indices.max() >= INDEX_COUNT:
        raise WeightError(f"the weight stream has an index of {indices.max():,}; the largest is {INDEX_COUNT - 1}")
    weights = header.palette.weights[indices]

    size = len(weights)
    if header.runs:
        runs = run_chunks.join(bits, _run_quotients(run_chunks, header), header.runs, header.run_bits)
        size += int(runs.sum())
    if size > limit:
        raise WeightError("the weight stream holds more weights than the operation needs")
    if not header.runs:
        return weights
    zeros_before = (runs.cumsum() - runs)[-len(weights) :]
    spread = np.zeros(size, np.int16)
    spread[np.arange(len(weights)) + zeros_before] = weights
    return spread


def _find_chunks(bits: _Bits, header: _Header) -> tuple[_Chunks, _Chunks]:
    """Walk to the end of the slice. This loop is most of the cost of decoding, hence the local names."""
    index_chunks, run_chunks = _Chunks(), _Chunks()
    words, position = bits.words.data, bits.position
    index_total, index_bits = header.indices, header.index_bits
    compressed, truncated = header.compressed, header.truncated
    run_total, run_bits, run_digits = header.runs, header.run_bits, header.run_digits
    per_chunk = 8 if index_bits > MAX_INDEX_BITS else DIGITS

    indices = runs = indices_owed = runs_owed = flags = new_indices = new_runs = 0
    while True:
        has_indices = indices < index_total and (not run_total or indices - runs < MAX_LEAD)
        has_runs = runs < run_total and runs <= indices
        if has_indices and compressed:
            flags = words[position >> 3] >> (position & 7) & ALL_FLAGS
            position += DIGITS
        if has_runs:
            ones = words[position >> 3] >> (position & 7) & ((1 << run_digits) - 1)
            position += run_digits
            run_chunks.digits.append(ones)
            new_runs = run_digits - ones.bit_count()
            runs += new_runs
        if has_indices:
            new_indices = per_chunk
            if compressed:
                width = flags.bit_count()
                twos = words[position >> 3] >> (position & 7) & ((1 << width) - 1)
                position += width
                index_chunks.digits.append(twos << DIGITS | flags)
                if not truncated:
                    new_indices -= twos.bit_count()
            indices += new_indices

        if indices_owed:
            index_chunks.remainders_at.append(position)
            index_chunks.counts.append(indices_owed)
            position += indices_owed * index_bits
        if runs_owed:
            run_chunks.remainders_at.append(position)
            run_chunks.counts.append(runs_owed)
            position += runs_owed * run_bits
        if not (has_indices or has_runs):
            bits.position = position
            return index_chunks, run_chunks
        # Quotients beyond the total are padding, and have no remainders.
        indices_owed = new_indices - max(indices - index_total, 0) if has_indices else 0
        runs_owed = new_runs - max(runs - run_total, 0) if has_runs else 0


def _index_quotients(chunks: _Chunks, header: _Header) -> Integers:
    twos, flags = np.divmod(chunks.digits, ALL_FLAGS + 1)
    is_two = (SECOND_BIT[flags] & twos.astype(np.int16)[:, None]).ravel() != 0
    digits = FLAGS[flags].ravel() + is_two
    if header.truncated:
        return np.asarray(digits[: header.indices], np.int64)
    ends = np.flatnonzero(~is_two)[: header.indices]
    quotients: Integers = 2 * _gaps(ends) + digits[ends]
    return quotients


def _run_quotients(chunks: _Chunks, header: _Header) -> Integers:
    """Plain unary: the number of ones before each zero."""
    return _gaps(np.flatnonzero(FLAGS[chunks.digits, : header.run_digits] == 0)[: header.runs])


def _gaps(ends: Integers) -> Integers:
    """How many positions lie between each end and the one before it."""
    gaps = ends.copy()
    gaps[1:] -= ends[:-1] + 1
    return gaps
