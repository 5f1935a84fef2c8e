"""The Python client of Rankone: exact posterior marginals of networks and grids, over gRPC."""

from rankone_client.answers import Cost, GridPosterior, ModelInfo, Posterior, Stats
from rankone_client.client import AsyncClient, Client
from rankone_client.embedded import Server, embedded_server
from rankone_client.errors import (
    DeadlineExceeded,
    ImpossibleEvidence,
    InvalidInput,
    ModelNotFound,
    OverBudget,
    PrecisionLost,
    RankoneError,
    Unauthenticated,
    Unavailable,
)
from rankone_client.models import Model, ModelFile, Network
from rankone_client.queries import Evidence, Grid, Method, Noise, Query
from rankone_client.streams import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Client",
    "Cost",
    "DeadlineExceeded",
    "Evidence",
    "Grid",
    "GridPosterior",
    "ImpossibleEvidence",
    "InvalidInput",
    "Method",
    "Model",
    "ModelFile",
    "ModelInfo",
    "ModelNotFound",
    "Network",
    "Noise",
    "OverBudget",
    "Posterior",
    "PrecisionLost",
    "Query",
    "RankoneError",
    "Server",
    "Stats",
    "Stream",
    "Unauthenticated",
    "Unavailable",
    "embedded_server",
]
