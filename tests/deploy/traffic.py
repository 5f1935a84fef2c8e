"""Mixed queries whose every answer is checked."""

import itertools
from contextlib import ExitStack

from rankone_client import ModelFile, RankoneError
from rankone_client.load.workloads import game_exercises, network_exercises


class Caller(ExitStack):
    """Uses every query RPC, with grids, an inline network and the same as an inline file."""

    def __init__(self, client, seed):
        super().__init__()
        self.calls = self.queries = 0
        self._client = client
        self._network, cases = network_exercises(seed)
        self._file = ModelFile("network.json", self._network.to_json().encode())
        self._cases = itertools.cycle(cases)
        self._steps = itertools.cycle(game_exercises(seed))
        self._grid_stream = self.enter_context(client.infer_grid_stream())
        self._network_stream = self.enter_context(client.infer_stream(self._network))

    def round(self, singles=1, batch=16):
        """Makes 5 * singles + 2 calls, counting a stream's item as one. Raises on any failure."""
        client = self._client
        for _ in range(singles):
            self._one(client.infer_grid, self._steps)
            self._one(lambda evidence: client.infer(self._network, evidence), self._cases)
            self._one(lambda evidence: client.infer(self._file, evidence), self._cases)
            self._one(self._grid_stream.ask, self._steps)
            self._one(self._network_stream.ask, self._cases)
        self._many(client.infer_grid_batch, self._steps, batch)
        self._many(lambda cases: client.infer_batch(self._file, cases), self._cases, batch)

    def _one(self, ask, exercises):
        self._many(lambda queries: [ask(*queries)], exercises, 1)

    def _many(self, ask, exercises, count):
        chosen = list(itertools.islice(exercises, count))
        for exercise, outcome in zip(chosen, ask([each.query for each in chosen]), strict=True):
            if isinstance(outcome, RankoneError):
                raise outcome
            exercise.check(outcome)
        self.calls += 1
        self.queries += count
