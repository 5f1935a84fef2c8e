"""The gRPC contract of Rankone."""
