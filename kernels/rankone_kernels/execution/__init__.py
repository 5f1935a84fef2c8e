"""Running a plan: a forward pass for the sum, then a downward pass for its parts."""
