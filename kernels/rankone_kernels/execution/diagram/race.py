"""Races several orders of the same formulas, under growing budgets of counted work."""

from collections.abc import Sequence

from rankone_kernels.budget import Budget
from rankone_kernels.encodings.logic import Formulas
from rankone_kernels.execution.diagram.building import NODE_BYTES, Builder
from rankone_kernels.planning.levels import ORDER_WORK, priorities, program_of
from rankone_kernels.simplify.modules import modular

EXPANSION_WORK = 60.0
_FIRST_EXPANSIONS = 20_000
_GROWTH = 1.5
_MOST_NODES = 1 << 30  # an edge has 31 bits


class Race:
    def __init__(self, formulas: Formulas, evidence: int, outputs: Sequence[int]) -> None:
        self._logic = logic = modular(formulas, evidence, outputs)
        self._programs = (
            program_of(logic, own, outputs, formulas.logs) for own in priorities(logic)
        )
        self._order_work = ORDER_WORK * sum(map(len, logic.graph.values()))
        self._builders: list[Builder] = []
        self._each = max(_FIRST_EXPANSIONS, self._order_work / EXPANSION_WORK)
        self.spent, self.is_over = 2 * self._order_work, False

    def run(self, work: float, budget: Budget) -> Builder | None:
        """The first to finish, unless the race costs so much in all before that."""
        while self.spent < work and not self.is_over:
            if program := next(self._programs, None):
                self._builders.append(Builder(program))
                self.spent += self._order_work
            builder = min(self._builders, key=lambda own: own.expansions)
            if builder.expansions >= self._each:
                self._each *= _GROWTH
            # A turn is never cut short, so that the same order wins under any budget.
            expansions = int(self._each) - builder.expansions + len(builder.program.levels)
            rooms = [own.room_for(expansions if own is builder else 0) for own in self._builders]
            if NODE_BYTES * sum(rooms) > budget.room or max(rooms) > _MOST_NODES:
                self._builders.remove(min(self._builders, key=lambda own: own.progress))
                self.is_over = not self._builders
                continue
            before = builder.expansions
            with budget.holding(NODE_BYTES * sum(rooms)):
                builder.run(expansions, budget.cancel.cell)
            budget.check_cancelled()
            self.spent += EXPANSION_WORK * (builder.expansions - before)
            if builder.is_done:
                return builder
        return None
