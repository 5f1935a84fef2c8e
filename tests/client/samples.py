"""Small inputs whose answers can be worked out by hand."""

import asyncio
import inspect

from rankone_client import AsyncClient, AsyncStream, Grid, Network

# One mine is among the clue's three neighbours, so the other is in the last column.
BOARD = Grid(["1..", "..."], mines=2)
BOARD_ANSWER = [[0, 1 / 3, 1 / 2], [1 / 3, 1 / 3, 1 / 2]]

# P(wet) = 0.8 * 0.1 + 0.2 * 0.9
P_WET = 0.26
RAIN_IF_WET = 0.18 / P_WET
RAIN_IF_DRY = 0.02 / (1 - P_WET)


def lawn(rain=0.2):
    return (
        Network()
        .prior("rain", rain)
        .table("grass", [[0.9, 0.1], [0.1, 0.9]], ["rain"], ["dry", "wet"])
        .table("puddle", [[1, 0], [0.5, 0.5]], ["rain"])
    )


class Awaited:
    """Drives an asyncio client, or its stream, with the calls of a blocking one."""

    def __init__(self, target, runner=None, **options):
        async def make():
            return AsyncClient(target, **options)

        self._owns_runner = runner is None
        self._runner = runner or asyncio.Runner()
        self._inner = self._runner.run(make()) if self._owns_runner else target

    def __enter__(self):
        self._runner.run(self._inner.__aenter__())
        return self

    def __exit__(self, *error):
        self._runner.run(self._inner.__aexit__(*error))
        if self._owns_runner:
            self._runner.close()

    def __getattr__(self, name):
        async def collect(outcomes):
            return [outcome async for outcome in outcomes]

        def call(*arguments, **options):
            result = member(*arguments, **options)
            if isinstance(result, AsyncStream):
                return Awaited(result, self._runner)
            return self._runner.run(collect(result) if inspect.isasyncgen(result) else result)

        member = getattr(self._inner, name)
        return call if callable(member) else member
