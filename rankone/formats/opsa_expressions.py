"""The probabilities of an Open-PSA file's basic events."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from rankone.formats.elements import Element
from rankone.formats.opsa_names import Definition, Names, attribute, content
from rankone.texts import quote

_FOLDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_FOLDS |= {"min": min, "max": max}
_FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    "neg": (1, operator.neg),
    "exp": (1, math.exp),
    "log": (1, math.log),
    "sqrt": (1, math.sqrt),
    "pow": (2, math.pow),
    "exponential": (2, lambda rate, time: -math.expm1(-rate * time)),
}
_CLOCKS = {"hours": "hours", "hours-1": "hours", "years": "years", "years-1": "years", "fit": "fit"}


class _Value(NamedTuple):
    number: float
    clock: str = ""  # the unit of time that went into it, if one was given


class Expressions:
    def __init__(self, names: Names, mission_time: float) -> None:
        self._names, self._mission_time = names, mission_time
        self._parameters: dict[str, _Value] = {}

    def probability(self, event: Definition) -> tuple[float, float]:
        """Of being false, and true."""
        expression = content(event.element, "expression for its probability")
        self._find_parameters(event)
        chance = self._value(expression, event.scope).number
        if not 0 <= chance <= 1:
            raise expression.error(f"the probability of {quote(event.name)} is {chance:g}")
        if expression.tag == "exponential":  # whose complement may be too small to subtract
            rate, time = (self._value(own, event.scope).number for own in expression.children)
            return math.exp(-rate * time), chance
        return 1 - chance, chance

    def _needed(self, element: Element, scope: str) -> Iterator[str]:
        if element.tag == "parameter":
            if (name := self._names.parameter(element, scope).name) not in self._parameters:
                yield name
        for child in element.children:
            yield from self._needed(child, scope)

    def _find_parameters(self, event: Definition) -> None:
        """Without recursion, since they may form a long chain."""
        waiting, needs = list(self._needed(event.element, event.scope)), {}
        if not waiting:
            return
        while waiting:
            name, scope, element = self._names.parameters[waiting.pop()]
            if name not in needs:
                needs[name] = list(self._needed(element, scope))
                waiting += needs[name]
        try:
            for name in TopologicalSorter(needs).static_order():
                _, scope, element = self._names.parameters[name]
                value = self._value(content(element, "expression"), scope)
                clock = _CLOCKS.get(element.attributes.get("unit", ""), value.clock)
                self._parameters[name] = _Value(value.number, clock)
        except CycleError as cycle:
            element = self._names.parameters[cycle.args[1][0]].element
            raise element.error(f"{element} depends on itself") from None

    def _value(self, element: Element, scope: str) -> _Value:
        tag = element.tag
        if tag == "parameter":
            return self._parameters[self._names.parameter(element, scope).name]
        if tag == "system-mission-time":
            if element.attributes.get("unit", "hours") != "hours":
                raise element.error("the mission time must have the unit hours")
            return _Value(self._mission_time, "hours")
        if tag in ("float", "int"):
            text = attribute(element, "value")
            try:
                return _Value(float(text))
            except ValueError:
                raise element.error(f"{quote(text)} is not a number") from None
        if tag not in _FOLDS and tag not in _FUNCTIONS:
            raise element.error(f"{element} is not supported in an expression")
        values = [self._value(child, scope) for child in element.children]
        numbers, clocks = (
            [own.number for own in values],
            sorted({own.clock for own in values} - {""}),
        )
        count = _FUNCTIONS[tag][0] if tag in _FUNCTIONS else len(values) or 1
        if len(values) != count:
            raise element.error(f"{element} has {len(values)} arguments, and needs {count}")
        if tag == "exponential" and len(clocks) > 1:
            raise element.error(
                f"{element} mixes {' and '.join(clocks)}, and units are not converted"
            )
        if tag == "exponential" and min(numbers) < 0:
            raise element.error(f"{element} has a negative rate or time")
        try:
            number = reduce(_FOLDS[tag], numbers) if tag in _FOLDS else _FUNCTIONS[tag][1](*numbers)
        except (ArithmeticError, ValueError) as error:
            raise element.error(f"{element} has no value: {error}") from None
        # After arithmetic the unit is unknown, since that is how a file converts one.
        return _Value(number)
