"""Downward passes that take one triple a step: the best ones, or ones drawn at random."""
