"""Eigenvector continuation: train it, evaluate it, and measure its error."""
