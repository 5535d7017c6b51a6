"""Genetic programming, after Langdon and Buxton: an evolved expression ranks the rows."""
