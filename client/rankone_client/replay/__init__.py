"""Vomlel's Minesweeper experiment."""
