"""The exact values of observables, and their distributions over draws of the interaction."""

from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables.evaluation import Value, evaluate
from bayes_sd.observables.prediction import Estimate, Method, Prediction
from bayes_sd.observables.propagation import propagate
from bayes_sd.quantities.constants import Constant, Constants
from bayes_sd.quantities.kinds import Observable
from bayes_sd.quantities.names import expectation, parse_observable, strength
from bayes_sd.shellmodel.onebody import OneBodyOperator

__all__ = [
    "Constant",
    "Constants",
    "Estimate",
    "Method",
    "Observable",
    "OneBodyOperator",
    "Prediction",
    "Value",
    "evaluate",
    "expectation",
    "measured_ground_states",
    "parse_observable",
    "propagate",
    "strength",
]
