"""The analysis of Fox, Johnson and Navarro Pérez (arXiv:1911.05208), recomputed."""

from bayes_sd.paper.reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
