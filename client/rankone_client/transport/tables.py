"""Sends a table of cases, a part a call."""

from collections.abc import Callable

from rankone.cases import Cases, Parts, Scores
from rankone.errors import InvalidEvidence, ModelNotFound, RankoneError, Unavailable
from rankone.messages.answers import read_scores
from rankone.messages.queries import write_cases, write_named
from rankone.queries import Query
from rankone.sources import Source
from rankone.v1 import inference_pb2 as pb
from rankone_client.transport.calls import is_too_large
from rankone_client.transport.codecs import Acquaintance, Schema
from rankone_client.transport.transports import Transport


class TableCall:
    """Names travel both ways, so only the version that answers has to be checked."""

    def __init__(
        self,
        transport: Transport,
        source: Source,
        known: Acquaintance,
        schema: Schema,
        shared: Query,
        timeout: float | None,
    ) -> None:
        self._transport, self._source, self._known, self._timeout = (
            transport,
            source,
            known,
            timeout,
        )
        self._model_id, self._indexed = schema.model_id, schema.vocabulary.index(shared)
        self._layout = self._indexed.targets
        self._vocabulary, self._shared = schema.vocabulary, pb.InferRequest()
        named = () if self._layout is schema.vocabulary.everything else self._layout.names
        write_named(shared._replace(targets=named), schema.vocabulary, self._shared)

    async def score(self, cases: Cases, advance: Callable[[int], object]) -> Scores:
        scores, parts = (
            Scores(self._indexed, cases.rows, self._model_id),
            Parts(cases, self._layout, advance),
        )
        for rows in parts:
            await self._score_rows(cases, rows, scores, parts)
        return scores

    async def _score_rows(self, cases: Cases, rows: slice, scores: Scores, parts: Parts) -> None:
        try:
            response = await self._send(cases.part(rows))
        except RankoneError as error:
            if not is_too_large(error) or rows.stop - rows.start == 1:
                raise
            parts.most = (rows.stop - rows.start) // 2  # this server's limits are below the usual
            for half in (
                slice(rows.start, middle := rows.start + parts.most),
                slice(middle, rows.stop),
            ):
                await self._score_rows(cases, half, scores, parts)
            return
        if response.model_id != self._model_id:
            self._known.schema = None
            raise Unavailable("the served model changed while the cases ran: run them again")
        read_scores(response, scores, rows)

    async def _send(self, cases: Cases) -> pb.InferCasesResponse:
        request = pb.InferCasesRequest(request=self._shared)
        try:
            write_cases(cases, self._vocabulary, request)
        except ValueError as error:
            raise InvalidEvidence(f"the cases cannot be sent: {error}") from None
        by_id = self._source.content is not None and not self._known.should_carry()
        (Source(self._model_id) if by_id else self._source).write(request.request)
        try:
            response: pb.InferCasesResponse = await self._transport.call(
                "InferCases", request, self._timeout
            )
        except ModelNotFound:
            if not by_id:
                raise
            self._known.missed()
            self._source.write(request.request)
            response = await self._transport.call("InferCases", request, self._timeout)
        return response
