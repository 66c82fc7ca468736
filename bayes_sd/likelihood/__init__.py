"""Levels, error model and prior, combined into a log density."""
