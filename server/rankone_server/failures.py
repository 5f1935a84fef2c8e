"""What the server tells a caller about its own limits and faults."""

from rankone.errors import Internal, LimitExceeded, OutOfMemory, RankoneError
from rankone_server.logs import log_fault


def past_limit(limit: str, maximum: int, cause: str) -> LimitExceeded:
    """The refusal of input that passes the option named `limit`."""
    option = limit.replace("_", "-")
    message = f"{cause}, past the limit of {maximum:,} (--{option})"
    return LimitExceeded(message, limit=limit, maximum=str(maximum))


def explain(error: Exception) -> RankoneError:
    """What to tell the caller about any exception. One that we did not foresee is logged."""
    if isinstance(error, RankoneError):
        return error.detached()
    log_fault(error)
    if isinstance(error, MemoryError):
        return OutOfMemory("the server ran out of memory")
    return Internal(f"internal error ({type(error).__name__}); the server's log has the place")
