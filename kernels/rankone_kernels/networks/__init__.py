"""The front end for Bayesian networks and Markov fields."""
