"""The engine: networks and grids in, exact marginals out."""
