"""Bayesian error bars for the nuclear shell model."""
