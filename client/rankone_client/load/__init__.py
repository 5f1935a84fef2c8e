"""Load tests. Only `locustfile` imports Locust."""
