"""A gate: a node that counts its parents. The other modules here each turn one into factors."""

from typing import NamedTuple

import numpy as np

from rankone_kernels.native.jit import Floats, Ints

MAX_WHOLE_PARENTS = 3  # the talk decomposes only tables with more


class Gate(NamedTuple):
    """Each parent draws a contribution, and the node depends on their capped sum or maximum."""

    links: list[Floats]  # for each parent, [its state, its contribution]
    rule: Floats  # [the node's state, the combined count]; a sum is capped at the last column
    maximum: bool = False
    counts_down: bool = False  # its contributions and sums run from the node's highest to 0

    @property
    def is_noisy(self) -> bool:
        """Whether some parent's state leaves its contribution to chance."""
        return not all(map(is_certain, self.links))

    @property
    def reach(self) -> int:
        return sum(link.shape[1] - 1 for link in self.links)

    def combined(self, counts: int, link: Floats) -> Ints:
        """[the count so far, a link's contribution]: the count after it."""
        combine = np.maximum if self.maximum else np.add
        after = combine.outer(np.arange(counts), np.arange(link.shape[1]))
        return np.asarray(after.clip(max=self.rule.shape[1] - 1))

    def by_sum(self) -> Floats:
        """The rule with a column for every possible sum."""
        return self.rule[:, np.arange(self.reach + 1).clip(max=self.rule.shape[1] - 1)]


def is_certain(link: Floats) -> bool:
    return bool(np.count_nonzero(link) == len(link))


def noise_matrix(sensitivity: float, specificity: float) -> Floats:
    """[whether the input is on, whether it is counted]"""
    return np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])


def capped(links: list[Floats], by_sum: Floats) -> Gate:
    """Stops counting where the rule stops changing, and counts down if that stops sooner."""
    (changes,) = (by_sum[:, 1:] != by_sum[:, :-1]).any(axis=0).nonzero()
    if not len(changes):
        return Gate(links, by_sum[:, :1])
    up, down = changes[-1] + 2, by_sum.shape[1] - changes[0]
    if up <= down:
        return Gate(links, by_sum[:, :up])
    return Gate([link[:, ::-1] for link in links], by_sum[:, ::-1][:, :down], counts_down=True)


def or_gate(links: Floats, leak: Floats, mirror: bool) -> Gate:
    """A noisy-OR, or its mirror the noisy-AND. Each link, and the leak, is [fails, succeeds]."""
    tables = np.zeros((len(links), 2, 2))
    tables[:, 0, 0], tables[:, 1] = 1, links
    order = slice(None, None, -1 if mirror else 1)
    return Gate(list(tables[:, order]), np.array([[leak[0], 0], [leak[1], 1]])[order])
