"""What a query can leave out before it is planned."""
