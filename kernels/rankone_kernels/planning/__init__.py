"""From factors to a tree of pairwise steps."""
