"""Chooses the form of each gate for an explanation, and which variables are maximised."""

from typing import NamedTuple

import numpy as np

from rankone.vocabulary import UNOBSERVED
from rankone_kernels.encodings.explaining import LEAST, alike, bounded, can_bound, counted
from rankone_kernels.encodings.families import Family
from rankone_kernels.encodings.gate import MAX_WHOLE_PARENTS, Gate
from rankone_kernels.factors import MAXIMISED, SUMMED
from rankone_kernels.model import Model, Rewriting
from rankone_kernels.native.jit import Array
from rankone_kernels.queries.inquiry import Inquiry
from rankone_kernels.queries.marginals import flags_of

_COUNTED_PARENTS = 6  # fewer that are alike make a smaller table than their count does


class Form(NamedTuple):
    model: Model
    targets: Array  # by variable: the query's, and the counts that were added
    roles: Array  # by variable of the graph
    is_exact: bool  # or else some gates are upper bounds


class _Change(NamedTuple):
    """To one gate."""

    is_bounded: bool
    groups: list[list[int]]  # of parents that are counted apart, by their places


def form_of(inquiry: Inquiry, with_bounds: bool) -> Form:
    model, query = inquiry.model, inquiry.query
    targets = flags_of(model, query.targets.variables)
    is_fixed = targets | (query.states != UNOBSERVED)
    if not is_fixed.all() and model.certain_families:
        # Summing a function of fixed variables is the same as maximising it, and constrains more.
        flags = is_fixed.tolist()
        for node, parents, _, _ in model.certain_families:
            flags[node] = flags[node] or all(map(flags.__getitem__, parents))
        is_fixed = np.array(flags)
    is_open = is_fixed & (query.states == UNOBSERVED)
    if not model.gates:
        return Form(model, targets, is_fixed * np.int16(MAXIMISED), True)
    changes, is_plain = {}, []  # by gate: whether its count is a function of fixed variables
    for family in model.families:
        if not isinstance(gate := family.distribution, Gate):
            continue
        has_fixed_parents = bool(is_fixed[family.parents].all())
        is_plain.append(has_fixed_parents and not gate.is_noisy)
        if is_plain[-1]:
            continue
        places = is_open[family.parents].nonzero()[0].tolist()
        groups = [group for group in alike(gate, places) if len(group) >= _COUNTED_PARENTS]
        is_wide = len(places) > MAX_WHOLE_PARENTS
        if (
            with_bounds
            and is_wide
            and has_fixed_parents
            and is_fixed[family.node]
            and can_bound(gate)
        ):
            changes[family.node], is_plain[-1] = _Change(True, []), True
        elif groups or (family.is_sum and is_open[family.node]):
            changes[family.node] = _Change(False, groups)
    if changes:
        model = _changed(inquiry, changes)
    added = len(model.sizes) - len(targets)
    targets, is_fixed = (np.append(own, np.ones(added, bool)) for own in (targets, is_fixed))
    roles, plain, is_exact = np.where(is_fixed, MAXIMISED, SUMMED).tolist(), iter(is_plain), True
    for family in model.families:
        if isinstance(gate := family.distribution, Gate):
            role = MAXIMISED if family.node >= len(query.states) or next(plain) else SUMMED
            if family.is_sum:
                roles[family.node] = role
            else:
                roles.append(role)
            if family.node in changes:
                is_exact &= not changes[family.node].is_bounded and not any(
                    ((link > 0) & (link <= 1e6 * LEAST)).any() for link in gate.links
                )
    return Form(model, targets, np.array(roles, np.int16), is_exact)


def _changed(inquiry: Inquiry, changes: dict[int, _Change]) -> Model:
    model = inquiry.model

    def rewrite() -> Rewriting:
        sizes, families = model.sizes.tolist(), []
        for family in model.families:
            gate, change = family.distribution, changes.get(family.node)
            if change and isinstance(gate, Gate):
                inquiry.budget.check_cancelled()
                gate = bounded(gate) if change.is_bounded else gate
                parents, links = dict(enumerate(family.parents)), dict(enumerate(gate.links))
                for group in change.groups:
                    counter, link = counted(gate, group)
                    families.append(Family(len(sizes), list(map(parents.pop, group)), counter))
                    parents[-len(sizes)], links[-len(sizes)] = len(sizes), link
                    sizes.append(len(link))
                gate = gate._replace(links=[links[place] for place in parents])
                family = Family(family.node, list(parents.values()), gate)
            families.append(family)
        return Rewriting(sizes, families)

    # A count that is a variable of its own takes a square table, and so does its link.
    gates = [own.distribution for own in model.families if own.node in changes]
    widths = [
        max([gate.rule.shape[1], *map(len, change.groups)])
        for gate, change in zip(gates, changes.values(), strict=True)
        if isinstance(gate, Gate)
    ]
    inquiry.afford(sum(width**3 for width in widths) / 4)
    with inquiry.holding(sum(64 * width**2 for width in widths)):
        return model.variant(b"explaining %a;" % changes, rewrite, inquiry.budget)
