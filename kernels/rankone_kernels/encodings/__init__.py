"""Nodes and clues as factors."""
