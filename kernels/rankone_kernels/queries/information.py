"""The next test: each candidate's marginal under each joint state of the targets, as one batch."""

import math

import numpy as np

from rankone.limits import table_size
from rankone.questions import RankTests
from rankone.results import Information, Ranking
from rankone.vocabulary import UNOBSERVED
from rankone_kernels.native.jit import Floats, Ints, kernel
from rankone_kernels.queries.inquiry import Inquiry
from rankone_kernels.queries.joint import joint_states, shares

_ENTRY_BYTES = 48


@kernel
def _mutual_information(found: Floats, chances: Floats, sizes: Ints) -> Floats:
    """In bits, by variable. `found[1 + state, row]` has the marginals given each row."""
    bits, state = np.zeros(len(sizes)), 0
    for variable in range(len(sizes)):
        for _ in range(sizes[variable]):
            state, marginal = state + 1, 0.0
            for row in range(len(chances)):
                marginal += chances[row] * found[state, row] if chances[row] else 0.0
            for row in range(len(chances) if marginal else 0):
                # Each term of the divergence is made at least 0, so that small ones never cancel.
                given = found[state, row] if chances[row] else marginal
                gap = given - marginal
                if abs(gap) < marginal / 2:
                    term = given * math.log1p(gap / marginal) - gap
                else:
                    term = (given * (math.log(given) - math.log(marginal)) if given else 0.0) - gap
                bits[variable] += chances[row] * max(term, 0.0) / math.log(2)
    return bits


def rank_tests(inquiry: Inquiry, question: RankTests) -> Ranking[Information]:
    model, query = inquiry.model, inquiry.query
    vocabulary, targets = model.vocabulary, query.targets
    if question.candidates:
        asked = vocabulary.layout(question.candidates)
        candidates = asked.variables
    else:
        is_open = query.states == UNOBSERVED
        is_open[targets.variables] = False
        asked, candidates = vocabulary.everything, is_open.nonzero()[0]
    rows = table_size(targets.sizes, most=2**31)
    inquiry.afford(float(rows * asked.size))
    with inquiry.holding(_ENTRY_BYTES * rows * (asked.size + len(targets.names))):
        found = inquiry.marginals(asked, inquiry.weights, targets.variables, joint_states(targets))
        chances, log_evidence = shares(found[0])
        bits = _mutual_information(found, chances, model.sizes[asked.variables])
    bits = bits if question.candidates else bits[candidates]
    names = [vocabulary.names[variable] for variable in candidates.tolist()]
    costs = question.costs
    worth = bits / [costs.get(name, 1.0) for name in names] if costs else bits
    values, order = bits.tolist(), (-worth).argsort(kind="stable").tolist()
    tests = [tuple.__new__(Information, (names[place], values[place])) for place in order]
    return Ranking(*inquiry.result(log_evidence), tests)
