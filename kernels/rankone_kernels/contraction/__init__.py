"""Running a plan forward and backward."""
