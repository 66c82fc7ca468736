"""NumPy functions with their gradients, as PyTensor operations. They work on PyTensor 2 and 3.

Each instance is an Op of its own: with `__props__`, PyTensor would merge two that hold different
data.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.samplers.target import Target

PullBack = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""From x to f(x), and the function w ↦ ∇(w·f)."""


class _Differentiable(Op):
    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> Any:
        """The name of `pullback` before PyTensor 3."""
        return self.pullback(inputs, outputs, output_grads)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        raise NotImplementedError


class LogDensity(_Differentiable):
    """A target's value and gradient from one call. It remembers so many of the latest points."""

    def __init__(self, target: Target, remembered: int) -> None:
        self._evaluate = lru_cache(remembered)(
            lambda white: target.log_density_and_gradient(np.frombuffer(white))
        )

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor_variable(inputs[0])], [pt.dscalar(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        value, gradient = self._evaluate(inputs[0].tobytes())
        output_storage[0][0], output_storage[1][0] = np.asarray(value), gradient.copy()

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [cotangents[0] * outputs[1]]


class VectorFunction(_Differentiable):
    """f, from a vector of one length to a vector of another."""

    def __init__(self, pull_back: PullBack, inputs: int, outputs: int) -> None:
        self._pull_back, self._sizes = pull_back, (inputs, outputs)
        self._latest: tuple[bytes, Any] = (b"", None)
        self._gradient = _WeightedGradient(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": (b"", None)}

    def at(self, x: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """A sampler asks for the gradient where it has just asked for the value."""
        if self._latest[0] != x.tobytes():
            self._latest = x.tobytes(), self._pull_back(x)
        return self._latest[1]

    def make_node(self, *inputs: Any) -> Apply:
        x = pt.as_tensor_variable(inputs[0]).astype("float64")
        if x.type.shape not in ((None,), self._sizes[:1]):
            raise InputError(
                f"Give a vector of {self._sizes[0]} entries, not the shape {x.type.shape}."
            )
        return Apply(self, [x], [pt.tensor(dtype="float64", shape=self._sizes[1:])])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = np.array(self.at(inputs[0])[0], float)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [self._gradient(inputs[0], cotangents[0])]


class _WeightedGradient(Op):
    def __init__(self, function: VectorFunction) -> None:
        self._function = function

    def make_node(self, *inputs: Any) -> Apply:
        x, weights = map(pt.as_tensor_variable, inputs)
        return Apply(self, [x, weights], [x.type()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = np.array(self._function.at(inputs[0])[1](inputs[1]), float)
