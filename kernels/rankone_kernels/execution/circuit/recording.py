"""Lists only a plan's non-zero triples, which makes the plan an arithmetic circuit.

Each entry of a table has a key: its indices packed into one word, with a field for each variable.
Joining two entries adds their keys, and a spare bit above each count field checks every bound at
once. Circuits take PLAIN, SUM and TOTAL variables.
"""

from typing import NamedTuple

import numpy as np

from rankone_kernels.factors import PLAIN
from rankone_kernels.native.intrinsics import bit_length, cancelled, scramble
from rankone_kernels.native.jit import (
    Array,
    Floats,
    Ints,
    Record,
    Records,
    inline,
    kernel,
    record,
    routine,
)
from rankone_kernels.planning.plan import Plan

TRIPLE = record(left=np.uint32, right=np.uint32, out=np.uint32)
# fmt: off
SEGMENT = record(  # one for each table of the plan
    first_entry=np.int64, end_entry=np.int64, first_triple=np.int64, end_triple=np.int64,
    left=np.int32, right=np.int32,  # the tables that a step joins
)
# fmt: on
FIELD = record(unit=np.int64, mask=np.int64)  # its lowest bit, and all its bits
ADDRESSABLE_TRIPLES = 2**31  # entries are numbered in 32 bits
_ZERO = -1  # the key of a factor's entry that is zero
_SHORT = 4  # entries of a table that is scanned, not indexed


class Circuit(NamedTuple):
    """Entries are numbered as the factors' values are; then comes the constant 1."""

    steps: Records  # empty if the circuit did not fit
    triples: Records
    wanted: Array  # by table of the plan: whether its gradient is needed
    largest: int  # entries of the largest table


class _Masks(NamedTuple):
    equal: int  # fields on which both entries must agree
    closing: int  # count fields that must add up to their targets
    targets: int
    kept: int  # fields of the joined table
    guards: int  # the spare bits of the counts
    over: int  # added to a sum, sets the guard of each count that is too high
    under: int  # added to a sum, sets the guard of each count that is high enough


class _Scratch(NamedTuple):
    fields: Records
    keys: Ints
    found: Array  # hash table of the joined table's entries
    heads: Array  # hash table of the smaller operand's entries, chained through `chain`
    chain: Array


@routine
def _assign_fields(plan: Plan, fields: Records) -> bool:
    """From the root down, so that variables of one step never overlap. False if a word is short."""
    for index in range(len(fields)):
        fields[index].mask = 0
    for step in range(len(plan.tables) - 1, plan.unit, -1):
        out, used = plan.tables[step], 0
        for axis in range(out.first_axis, out.end_axis):
            used |= fields[plan.axes[axis].variable].mask
        for operand in (plan.tables[out.left], plan.tables[out.right]):
            for axis in range(operand.first_axis, operand.end_axis):
                field = fields[plan.axes[axis].variable]
                if field.mask == 0:
                    variable = plan.variables[plan.axes[axis].variable]
                    mask = (
                        1 << (bit_length(max(variable.size - 1, 1)) + (variable.kind != PLAIN))
                    ) - 1
                    while mask & used and mask > 0:
                        mask <<= 1
                    if mask < 0:
                        return False
                    field.unit, field.mask, used = mask & -mask, mask, used | mask
    return True


@inline
def _key_factor(plan: Plan, scratch: _Scratch, values: Floats, table: Record) -> None:
    keys, first, filled = scratch.keys, table.first_value, 1
    keys[first], diagonal = 0, 0
    for axis in range(table.end_axis - 1, table.first_axis - 1, -1):
        unit = scratch.fields[plan.axes[axis].variable].unit
        diagonal += unit
        if not table.diagonal:
            for index in range(filled, filled * plan.axes[axis].extent):
                keys[first + index] = keys[first + index - filled] + unit
            filled *= plan.axes[axis].extent
    for index in range(int(table.size)):
        key = index * diagonal if table.diagonal else keys[first + index]
        keys[first + index] = key if values[first + index] else _ZERO


@inline
def _masks(plan: Plan, fields: Records, out: Record) -> _Masks:
    kept = guards = over = under = 0
    for index in range(out.first_axis, out.end_axis):
        axis = plan.axes[index]
        field = fields[axis.variable]
        kept |= field.mask
        if plan.variables[axis.variable].kind != PLAIN:
            guard = (field.mask + field.unit) >> 1 & field.mask
            guards |= guard
            over += guard - (axis.low + axis.extent) * field.unit
            under += guard - axis.low * field.unit
    plain = equal = closing = targets = 0
    for operand in (plan.tables[out.left], plan.tables[out.right]):
        for index in range(operand.first_axis, operand.end_axis):
            field = fields[plan.axes[index].variable]
            variable = plan.variables[plan.axes[index].variable]
            if variable.kind == PLAIN:
                equal, plain = equal | (plain & field.mask), plain | field.mask
            elif not kept & field.mask:
                closing, targets = closing | field.mask, targets | (variable.size - 1) * field.unit
    return _Masks(equal, closing, targets, kept, guards, over, under)


@inline
def _index(scratch: _Scratch, table: Record, mask: int) -> int:
    """Chains a table's entries by their masked keys. Returns the bits of the hash, or 0."""
    count = table.end_entry - table.first_entry
    bits = bit_length(count) if mask and count > _SHORT else 0
    for slot in range(1 << bits):
        scratch.heads[slot] = -1
    for index in range(count - 1, -1, -1):
        key = scratch.keys[table.first_entry + index]
        if key != _ZERO:
            slot = scramble(key & mask, bits) if bits else 0
            scratch.chain[index], scratch.heads[slot] = scratch.heads[slot], index
    return int(bits)


@inline
def _record_step(
    scratch: _Scratch, triples: Records, masks: _Masks, operands: tuple[Record, Record],
    out: Record, bits: int, cancel: Ints,
) -> bool:  # fmt: skip
    """Appends the triples and the entries of one join. False if they find no room."""
    left, right = operands
    keys, found, matched = scratch.keys, scratch.found, masks.equal | masks.closing
    index_bits = _index(scratch, right, matched)
    first, entry, triple = out.first_entry, out.first_entry, out.first_triple
    for one in range(left.first_entry, left.end_entry):
        key = keys[np.uint64(one)]
        if key == _ZERO:
            continue
        if triple + right.end_entry - right.first_entry > len(triples) or cancelled(cancel):
            return False
        partner = (key & masks.equal) + masks.targets - (key & masks.closing)
        link = scratch.heads[np.uint64(scramble(partner, index_bits) if index_bits else 0)]
        while link >= 0:
            two, link = right.first_entry + link, scratch.chain[np.uint64(link)]
            other = keys[np.uint64(two)]
            joined = (key + (other & ~masks.equal)) & masks.kept
            within = ~(joined + masks.over) & (joined + masks.under) & masks.guards
            if other & matched != partner or within != masks.guards:
                continue
            slot = np.uint64(scramble(joined, bits))
            # Slots that earlier tables left behind count as empty.
            while found[slot] >= first and keys[found[slot]] != joined:
                slot = np.uint64((np.int64(slot) + 1) & ((1 << bits) - 1))
            if found[slot] < first:
                found[slot], keys[np.uint64(entry)] = entry, joined
                entry += 1
            added = triples[np.uint64(triple)]
            added.left, added.right, added.out = one, two, found[slot]
            triple += 1
    out.end_entry, out.end_triple = entry, triple
    return True


@routine
def _record(
    plan: Plan, values: Floats, scratch: _Scratch, segments: Records, triples: Records, cancel: Ints
) -> int:
    """Returns the entries of the largest table, or -1 if the circuit does not fit."""
    if not _assign_fields(plan, scratch.fields):
        return -1
    largest, cleared = 1, 0
    for index in range(plan.unit + 1):
        table, segment = plan.tables[index], segments[index]
        segment.first_entry, segment.end_triple = table.first_value, 0
        segment.end_entry = table.first_value + int(table.size)
        largest = max(largest, int(table.size))
        if index < plan.unit:
            _key_factor(plan, scratch, values, table)
    scratch.keys[len(values)] = 0
    for step in range(plan.unit + 1, len(plan.tables)):
        table, out = plan.tables[step], segments[step]
        out.first_entry = segments[step - 1].end_entry
        out.first_triple = segments[step - 1].end_triple
        left, right = table.left, table.right
        many = segments[left].end_entry - segments[left].first_entry
        few = segments[right].end_entry - segments[right].first_entry
        if few > many:
            left, right, many, few = right, left, few, many
        out.left, out.right = left, right
        bits = bit_length(int(min(table.size, many * few, len(triples)))) + 1
        for slot in range(cleared, 1 << bits):
            scratch.found[slot] = 0
        cleared = max(cleared, 1 << bits)
        masks, operands = _masks(plan, scratch.fields, table), (segments[left], segments[right])
        if not _record_step(scratch, triples, masks, operands, out, bits, cancel):
            return -1
        largest = max(largest, out.end_entry - out.first_entry)
    return largest


@kernel
def record_circuit(plan: Plan, values: Floats, limit: float, cancel: Ints) -> Circuit:
    """The circuit of a plan, if it has at most about `limit` triples.

    A count axis of a factor must not be longer than its variable.
    """
    widest, factor, bound, entries = 1.0, 1.0, 0.0, 0.0
    for index in range(len(plan.tables)):
        table = plan.tables[index]
        if index > plan.unit:
            widest = max(widest, table.size)
            bound = bound + table.triples
            entries = entries + table.size
        else:
            factor = max(factor, table.size)
    room = int(min(bound + max(widest, factor), limit))
    largest = int(max(min(widest, room), factor))
    scratch = _Scratch(
        np.empty(len(plan.variables), FIELD),
        np.empty(len(values) + 1 + int(min(entries, room)), np.int64),
        np.empty(2 << bit_length(largest), np.uint32),
        np.empty(1 << bit_length(largest), np.int32),
        np.empty(largest, np.int32),
    )
    segments, triples = np.empty(len(plan.tables), SEGMENT), np.empty(room, TRIPLE)
    largest = _record(plan, values, scratch, segments, triples, cancel)
    wanted = np.empty(len(plan.tables), np.bool_)
    for index in range(len(wanted)):
        wanted[index] = plan.tables[index].wanted
    if largest < 0:
        return Circuit(segments[:0], triples[:0], wanted, 0)
    return Circuit(segments[plan.unit + 1 :], triples[: segments[-1].end_triple], wanted, largest)
