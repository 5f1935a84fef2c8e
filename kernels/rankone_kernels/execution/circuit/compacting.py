"""Shrinks a circuit that will be kept and run many times."""

import numpy as np

from rankone_kernels.execution.circuit.passes import entry_count
from rankone_kernels.execution.circuit.recording import Circuit
from rankone_kernels.native.jit import Array, Floats, Records, kernel


@kernel
def _find_live(triples: Records, live: Array) -> Array:
    """Marks the entries that the last one depends on. Returns which triples those have."""
    kept = np.empty(len(triples), np.bool_)
    for index in range(len(triples) - 1, -1, -1):
        triple = triples[index]
        kept[index] = live[triple.out]
        if kept[index]:
            live[triple.left] = live[triple.right] = True
    return kept


def compact(circuit: Circuit, values: Floats, inputs: int) -> tuple[Circuit, Floats]:
    """Drops dead ends and merges equal constants. Entries run: inputs, constants, 1, the rest."""
    live = np.zeros(entry_count(circuit), bool)
    live[-1] = True
    kept = _find_live(circuit.triples, live)
    used = inputs + np.flatnonzero(live[inputs : len(values)])
    constants, merged = np.unique(values[used], return_inverse=True)
    renamed = np.arange(len(live) + 1, dtype=np.uint32)
    renamed[used] = inputs + merged
    live[len(values)] = True
    renamed[len(values) :] = inputs + len(constants) + np.append(0, live[len(values) :].cumsum())
    triples = (
        renamed[circuit.triples.view(np.uint32).reshape(-1, 3)[kept]]
        .view(circuit.triples.dtype)
        .ravel()
    )
    steps, before = circuit.steps.copy(), np.append(0, kept.cumsum())
    for end in ("first", "end"):
        steps[f"{end}_entry"] = renamed[steps[f"{end}_entry"]]
        steps[f"{end}_triple"] = before[steps[f"{end}_triple"]]
    largest = int((steps["end_entry"] - steps["first_entry"]).max())
    return Circuit(steps, triples, circuit.wanted, largest), constants
