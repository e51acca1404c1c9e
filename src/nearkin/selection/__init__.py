"""Choosing the representation, distance, weighting and k."""
