"""Answers any one query by plans of its own, and says which observations make it impossible."""

from rankone.questions import Explain, Impact, Joint, RankTests, Sample, Sensitivity
from rankone.results import Answer
from rankone.vocabulary import IndexedQuery
from rankone_kernels.budget import Budget
from rankone_kernels.model import Model
from rankone_kernels.queries.explanations import explain
from rankone_kernels.queries.impact import impact
from rankone_kernels.queries.information import rank_tests
from rankone_kernels.queries.inquiry import Inquiry
from rankone_kernels.queries.joint import joint
from rankone_kernels.queries.marginals import find_conflict, planned_marginals
from rankone_kernels.queries.samples import sample
from rankone_kernels.queries.sensitivity import sensitivity
from rankone_kernels.simplify.parts import Impossible


def answer_alone(model: Model, query: IndexedQuery, budget: Budget) -> Answer:
    model = model.intervened(query.intervened, budget)
    if query.question is None:
        return planned_marginals(model, query, budget)
    with budget.setting_aside(model.planning_bytes, "planning this query") as rest:
        inquiry = Inquiry(model, query, rest)
        try:
            match query.question:
                case Joint():
                    return joint(inquiry)
                case Explain():
                    return explain(inquiry, query.question)
                case Sample():
                    return sample(inquiry, query.question)
                case RankTests():
                    return rank_tests(inquiry, query.question)
                case Impact():
                    return impact(inquiry)
                case Sensitivity():
                    return sensitivity(inquiry, query.question)
        except Impossible:
            raise find_conflict(model, query, inquiry.weights, rest) from None
