"""What all marginals of a model would cost with nothing observed, and by which plan."""

from dataclasses import replace
from functools import reduce

import numpy as np

from rankone.answers import Cost, Route
from rankone.errors import OverBudget
from rankone_kernels.budget import Budget
from rankone_kernels.model import Model
from rankone_kernels.planning.printing import plan_text
from rankone_kernels.queries.report import together
from rankone_kernels.simplify.parts import Impossible, Part, Splitter

_COSTING_WORK = 2e9  # keeps the search short
_PARTS_SHOWN = 5


def cost_and_plan(model: Model, budget: Budget, with_plan: bool = False) -> tuple[Cost, str]:
    weights, everything = np.ones(model.starts[-1]), np.ones(len(model.sizes), bool)
    with budget.setting_aside(model.planning_bytes, "planning this model") as rest:
        short = replace(rest, work=min(_COSTING_WORK, rest.work))
        try:
            parts = Splitter(model, weights, everything, short).parts()
        except Impossible:
            return Cost(0, 0, 0, 0), "The tables give every joint state probability zero."
        routes, costs = zip(*(_priced(part, short) for part in parts), strict=True)
    cost = reduce(together, costs)
    cost = cost._replace(within_budget=rest.allows(cost))
    return cost, _text(model, parts, routes) if with_plan else ""


def _priced(part: Part, budget: Budget) -> tuple[Route, Cost]:
    try:
        executor = part.plan.executor(budget)
    except OverBudget:
        return Route.DENSE, part.plan.search.cost
    return executor.route, executor.cost


def _text(model: Model, parts: list[Part], routes: tuple[Route, ...]) -> str:
    sections = []
    if circuit := model.keeper.circuit:
        sections.append(
            f"Route {Route.KEPT_CIRCUIT}, wherever it is cheaper than what follows: "
            f"{circuit.triples:,} multiply-adds on {circuit.entries:,} entries."
        )
    for number, (part, route) in enumerate(zip(parts[:_PARTS_SHOWN], routes, strict=False), 1):
        heading = f"Route {route}" + f", part {number} of {len(parts)}" * (len(parts) > 1)
        plan = part.plan.search.plan
        steps = plan_text(plan, _names(model, part)) if plan else "Every order tried was hopeless."
        sections.append(f"{heading}:\n{steps}")
    return "\n\n".join(sections)


def _names(model: Model, part: Part) -> list[str]:
    """Of the variables that slicing has left."""
    graph, known = model.graph, model.vocabulary.names
    axes, tables = graph.factors.axes, graph.factors.tables
    sinks = np.flatnonzero(axes["sink"])
    owners = graph.owners[tables["end_axis"].searchsorted(sinks, side="right")]
    owner_of = dict(zip(axes["variable"][sinks].tolist(), owners.tolist(), strict=True))
    names = ["a count"] * len(part.sliced.factors.variables)
    for variable, renamed in enumerate(part.sliced.homes["renamed"].tolist()):
        if renamed >= 0:
            names[renamed] = (
                known[variable] if variable < len(known) else f"#{known[owner_of[variable]]}"
            )
    return names
