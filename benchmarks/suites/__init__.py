"""One module a suite. Its `run` yields the results, and its docstring goes into the report."""
