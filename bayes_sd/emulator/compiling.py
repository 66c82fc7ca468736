"""Filling Numba's cache at the start of a study, so that each kernel is compiled only once."""

import operator

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.stack import Stack
from bayes_sd.shellmodel.eigen.davidson import Search
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.hamiltonian import terms_between
from bayes_sd.shellmodel.product.jumps import ProtonNeutronOperator
from bayes_sd.shellmodel.product.pairs import LikeOperator
from bayes_sd.shellmodel.simd import LANES
from bayes_sd.shellmodel.space import NEUTRON, P
from bayes_sd.shellmodel.terms import proton_neutron_names
from bayes_sd.tasks import Runner


def compile_kernels(runner: Runner) -> None:
    """The tasks use different kernels, on the smallest of problems."""
    tasks = [_between_kinds, _within_a_kind, _diagonalisation, _coupling, _derivatives, _searching]
    runner.map(operator.call, tasks, "Preparing the solver")


_ONES = np.ones(len(proton_neutron_names(P)))


def _lanes(basis: MSchemeBasis) -> tuple[Floats, Floats, Booleans]:
    x, y = np.zeros((2, basis.dimension, LANES), np.float32)
    return x, y, basis.blocks.offset >= 0


def _between_kinds() -> None:
    basis = MSchemeBasis(P, Nucleus(3, 3), 0, 1)
    x, y, blocks = _lanes(basis)
    ProtonNeutronOperator(basis, _ONES, blocks).add(x, y, blocks)


def _within_a_kind() -> None:
    for protons in (2, 4):
        basis = MSchemeBasis(P, Nucleus(protons, 4), 0, 1)
        x, y, blocks = _lanes(basis)
        LikeOperator(basis, NEUTRON, _ONES, 0.0, blocks).add(x, y, blocks)


def _derivatives() -> None:
    basis = MSchemeBasis(P, Nucleus(3, 3), 0, 1)
    terms_between(basis, *_lanes(basis))


def _coupling() -> None:
    basis = CoupledBasis(P, Nucleus(3, 3), 1, [0])
    basis.mscheme.rows.index(np.zeros(1, int))
    basis.to_mscheme(0, basis.from_mscheme(0, _lanes(basis.mscheme)[0]))


def _searching() -> None:
    diagonal = np.arange(2000.0)
    search = Search(diagonal, 1)
    search.extend(search.pending * diagonal[:, None])
    search.assess(1, 0.0, 1e-3)
    search.propose(0.0)


def _diagonalisation() -> None:
    one = np.ones((1, 1), np.float32)
    block = ReducedBlock(np.ones(1), one, np.zeros((1, 2), int), one[None], one, 0.0, 1, 1)
    _, gradient = Stack([block]).pull_back(one[0])
    gradient(np.ones(1))
