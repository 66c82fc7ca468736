"""Judging the Laplace approximation against MCMC, and the error bars against left-out levels."""
