"""The front end for grids of counting clues."""
