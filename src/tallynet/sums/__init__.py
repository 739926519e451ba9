"""Distributions on the integers, and sums of independent ones."""
