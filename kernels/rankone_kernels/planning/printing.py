"""A plan as text."""

from collections.abc import Sequence

import numpy as np

from rankone_kernels.planning.plan import Plan

_STEPS_SHOWN = 200
_NAMES_SHOWN = 8


def plan_text(plan: Plan, names: Sequence[str]) -> str:
    """A line for each step, or for the costliest. `names` are those of the plan's variables."""
    tables = plan.tables

    def scope(table: int) -> list[int]:
        axes = plan.axes[tables[table]["first_axis"] : tables[table]["end_axis"]]
        return list(axes["variable"].tolist())

    def spelt(variables: Sequence[int]) -> str:
        more = len(variables) - _NAMES_SHOWN
        shown = [names[variable][:40] for variable in variables[:_NAMES_SHOWN]]
        return ", ".join([*shown, f"{more} more"] if more > 0 else shown)

    def operand(table: int) -> str:
        if table < plan.unit:
            return f"f({spelt(scope(table))})"
        return f"m{table - plan.unit}" if table > plan.unit else "1"

    steps = np.arange(plan.unit + 1, len(tables))
    shown = np.sort(steps[np.argsort(-tables["triples"][steps], kind="stable")[:_STEPS_SHOWN]])
    lines = [f"{'Entries':>9} {'Products':>9}  Step (f is a factor, m a message, # a gate's count)"]
    for step in shown.tolist():
        left, right, kept = int(tables[step]["left"]), int(tables[step]["right"]), scope(step)
        gone = [own for own in dict.fromkeys(scope(left) + scope(right)) if own not in kept]
        lines.append(
            f"{tables[step]['size']:>9.4g} {tables[step]['triples']:>9.4g}  "
            f"{operand(step)}({spelt(kept)})"
            f" = {operand(left)} × {operand(right)}" + f", summed over {spelt(gone)}" * bool(gone)
        )
    if len(shown) < len(steps):
        lines.append(f"These are the costliest {len(shown)} of {len(steps):,} steps.")
    return "\n".join(lines)
