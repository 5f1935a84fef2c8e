"""The next test: each candidate's marginal under each joint state of the targets, as one batch."""

import math

import numpy as np

from rankone.limits import table_size
from rankone.questions import RankTests
from rankone.results import Information, Ranking
from rankone.vocabulary import UNOBSERVED
from rankone_kernels.queries.inquiry import Inquiry
from rankone_kernels.queries.joint import joint_states, shares

_ENTRY_BYTES = 48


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
        given, chances = found[1:, chances > 0], chances[chances > 0]
        marginals = (given @ chances)[:, None]
        # Each term of the divergence is made to be at least 0, so that small ones never cancel.
        with np.errstate(all="ignore"):
            gaps = given - marginals
            logs = np.where(
                abs(gaps) < marginals / 2,
                np.log1p(gaps / marginals),
                np.log(given) - np.log(marginals),
            )
            terms = np.where((given > 0) & (marginals > 0), given * logs, 0) - gaps
    sizes = model.sizes[asked.variables]
    bits = np.add.reduceat(terms.clip(0) @ chances, sizes.cumsum() - sizes) / math.log(2)
    bits = bits if question.candidates else bits[candidates]
    names = [vocabulary.names[variable] for variable in candidates.tolist()]
    costs = question.costs
    worth = bits / [costs.get(name, 1.0) for name in names] if costs else bits
    values, order = bits.tolist(), (-worth).argsort(kind="stable").tolist()
    tests = [Information._make((names[place], values[place])) for place in order]
    return Ranking(*inquiry.result(log_evidence), tests)
