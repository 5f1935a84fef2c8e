"""The gRPC service: models, admission and metrics around the engine."""

import os

# Libraries read these on import. gRPC's own logs are not JSON, and the lanes share the cores.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
