"""One module for each question that a network answers."""
