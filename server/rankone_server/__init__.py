"""The gRPC service: models, admission and metrics around the engine."""
