"""Plans run on full tables, by nested loops."""
