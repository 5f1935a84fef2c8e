"""Flat factor arrays: what every front end emits and the planner reads.

Factors that share a PLAIN variable agree on its state. Factors that share a count variable each
contribute their index along that axis, and the contributions are combined:

- SUM: they add up to exactly `size - 1`.
- TOTAL: the same, for a sum over nearly everything. The elimination order ignores it.
- CAPPED, MAXIMUM: their sum, cut off at `size - 1`, or their maximum is the index of the one
  axis that is marked as the sink.

A SUM or TOTAL must be within reach of its contributions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankone_kernels.jit import Array, Ints, Records, record

PLAIN, SUM, TOTAL, CAPPED, MAXIMUM = range(5)

# A front end sets the fields of the first line of each record, and the planner the rest.
# fmt: off
VARIABLE = record(
    kind=np.int32, size=np.int32,
    members=np.int32,  # factors that have it
    reach=np.int32,  # the sum of their largest contributions
    slot=np.int32,  # scratch
)
AXIS = record(
    variable=np.int32, extent=np.int32, sink=np.bool_,
    low=np.int32,  # the count at index 0
    members=np.int32,  # as in VARIABLE, over the factors inside this table
    reach=np.int32,
)
TABLE = record(
    first_axis=np.int32, end_axis=np.int32, first_value=np.int64, size=np.float64,
    wanted=np.bool_,  # the beliefs of this factor, or of one inside this table, are needed
    diagonal=np.bool_,  # holds only the entries at which all its indices are equal
    left=np.int32, right=np.int32,  # the tables that it joins
    triples=np.float64,  # multiply-adds of that join
)
# fmt: on

NO_POWERS = np.zeros(0, np.int64)


class Factors(NamedTuple):
    variables: Records
    tables: Records
    axes: Records  # of each table in turn, the fastest last
    values: Array  # of each table in turn
    powers: Ints  # of two, to multiply the values by, where a double lacks the range; or empty


class Block(NamedTuple):
    """Factors of one shape."""

    scopes: Array  # [factor, axis]
    values: Array  # [factor or 1, *extents]
    wanted: bool = False
    sink: bool = False  # the last axis is a sink


def table_of_axes(tables: Records) -> Array:
    """The table that each axis belongs to."""
    return np.arange(len(tables)).repeat(tables["end_axis"] - tables["first_axis"])


def spans(firsts: Array, sizes: Array) -> Ints:
    """The ranges that have these starts and lengths, end to end."""
    return np.asarray(np.arange(sizes.sum()) + (firsts + sizes - sizes.cumsum()).repeat(sizes))


def assemble(
    kinds: Sequence[int] | Array, sizes: Sequence[int] | Array, blocks: list[Block]
) -> Factors:
    variables = np.zeros(len(sizes), VARIABLE)
    variables["kind"], variables["size"] = kinds, sizes
    counts = np.array([len(block.scopes) for block in blocks], np.int64)
    shapes = [block.values.shape[1:] for block in blocks]
    ranks = np.array([len(shape) for shape in shapes], np.int64).repeat(counts)
    lengths = np.array([math.prod(shape) for shape in shapes], np.int64).repeat(counts)

    tables = np.zeros(len(ranks), TABLE)
    tables["end_axis"] = ranks.cumsum()
    tables["first_axis"] = tables["end_axis"] - ranks
    tables["size"], tables["first_value"] = lengths, lengths.cumsum() - lengths
    tables["wanted"] = np.repeat([block.wanted for block in blocks], counts)

    axes = np.zeros(ranks.sum(), AXIS)
    if blocks:
        axes["variable"] = np.concatenate([block.scopes for block in blocks], axis=None)
        axes["extent"] = [
            e for shape, n in zip(shapes, counts.tolist(), strict=True) for e in shape * n
        ]
    sinks = np.array([block.sink for block in blocks], bool).repeat(counts)
    axes["sink"][tables["end_axis"][sinks] - 1] = True

    values = [
        block.values if len(block.values) == count else block.values.repeat(count, axis=0)
        for block, count in zip(blocks, counts, strict=True)
    ]
    return Factors(
        variables, tables, axes, np.concatenate([np.zeros(0), *values], axis=None), NO_POWERS
    )
