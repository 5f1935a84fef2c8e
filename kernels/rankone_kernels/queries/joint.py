"""The joint posterior of some targets: the weights of one factor that holds all their evidence."""

import math
from functools import reduce

import numpy as np

from rankone.answers import Layout
from rankone.limits import table_size
from rankone.results import JointPosterior
from rankone_kernels.execution.chooser import choose_dense
from rankone_kernels.factors import NO_POWERS, Factors, spans
from rankone_kernels.native.jit import Array, Floats, Ints, kernel
from rankone_kernels.queries.inquiry import NO_TARGETS, Inquiry
from rankone_kernels.queries.logical import JOINT
from rankone_kernels.queries.marginals import flags_of
from rankone_kernels.simplify.parts import Impossible, cut
from rankone_kernels.simplify.slicing import Asked

_ENTRY_BYTES = 64  # of the answer, the factor, and its weights


def joint(inquiry: Inquiry) -> JointPosterior:
    targets, keeper = inquiry.query.targets, inquiry.model.keeper
    size = table_size(targets.sizes, most=2**60)
    with inquiry.holding(_ENTRY_BYTES * size):
        # A row for each joint state takes only a forward pass, and eight rows go at once.
        if keeper.circuit and max(size, 8) * keeper.circuit.work < 8 * inquiry.model.setup_work:
            states = joint_states(targets)
            logs = inquiry.marginals(NO_TARGETS, inquiry.weights, targets.variables, states)[0]
            table, log_evidence = shares(logs)
        else:
            table, log_evidence = _by_one_factor(inquiry, targets)
    return JointPosterior(*inquiry.result(log_evidence), table)


def joint_states(targets: Layout) -> Array:
    """[target, joint state], the first target slowest."""
    return _joint_states(np.array(targets.sizes, np.int64), math.prod(targets.sizes))


@kernel
def _joint_states(sizes: Ints, count: int) -> Array:
    states = np.empty((len(sizes), count), np.int32)
    for row in range(count):
        rest = row
        for target in range(len(sizes) - 1, -1, -1):
            rest, states[target, row] = divmod(rest, sizes[target])
    return states


def shares(logs: Floats) -> tuple[Floats, float]:
    """Of the whole, given the log of each part; and the log of the whole."""
    if (top := logs.max()) == -math.inf:
        raise Impossible
    parts = np.exp(logs - top)
    return parts / (whole := parts.sum()), float(top + math.log(whole))


def _by_one_factor(inquiry: Inquiry, targets: Layout) -> tuple[Floats, float]:
    model, flags = inquiry.model, flags_of(inquiry.model, targets.variables)
    domains, sliced = cut(model.graph, inquiry.weights, flags, Asked(flags, keeps_evidence=True))
    homes = sliced.homes["table"][targets.variables]
    factors = _merged(sliced.factors, homes[homes >= 0])
    plan = model.plans.find(factors, choose_dense, inquiry.budget)
    if logical := inquiry.as_logic(JOINT, domains.needed, plan):
        table, report = logical.chances(inquiry.budget)
        return table / table.sum(), report.log_evidence
    executor = plan.executor(inquiry.budget)
    outcome = executor.evaluate(factors.values, factors.powers, inquiry.budget)
    inquiry.count(executor.cost, executor.route)
    model.keeper.count(executor.cost.work)
    if outcome.mantissa == 0:
        raise Impossible
    places = np.zeros(1, np.int64)  # in the answer, of the states that were not ruled out
    for variable, size in zip(targets.variables.tolist(), targets.sizes, strict=True):
        states = domains.states[model.starts[variable] :][: domains.counts[variable]]
        places = np.add.outer(size * places, states).ravel()
    table, weights = np.zeros(math.prod(targets.sizes)), outcome.weights[-len(places) :]
    table[places] = weights / weights.sum()
    return table, outcome.log_total + sliced.log_constant


def _merged(factors: Factors, unary: Ints) -> Factors:
    """These factors of one axis each give way to their product, which comes last."""
    variables, old, axes, values, _ = factors
    sizes, is_kept = old["size"].astype(np.int64), np.ones(len(old), bool)
    is_kept[unary] = False
    tables = np.zeros(is_kept.sum() + 1, old.dtype)
    tables["size"], tables["wanted"][-1] = np.append(sizes[is_kept], sizes[unary].prod()), True
    tables["first_value"] = tables["size"].cumsum() - tables["size"]
    counts = old["end_axis"] - old["first_axis"]
    tables["end_axis"] = np.append(counts[is_kept], len(unary)).cumsum()
    tables["first_axis"][1:] = tables["end_axis"][:-1]
    own_axes = np.append(is_kept.repeat(counts).nonzero(), old["first_axis"][unary])
    parts = [values[spans(old["first_value"][[table]], sizes[[table]])] for table in unary]
    kept, powers = values[is_kept.repeat(sizes)], NO_POWERS
    if any(not 1e-4 < part[part > 0].min() <= part.max() <= 1 for part in parts):
        parts, bits = map(list, zip(*map(np.frexp, parts), strict=True))
        powers = np.append(np.zeros(len(kept), np.int64), reduce(np.add.outer, bits))
    product = reduce(np.multiply.outer, parts, np.ones(()))
    return Factors(variables, tables, axes.take(own_axes), np.append(kept, product), powers)
