import numpy as np
import pytest

from bayes_sd.emulator.region import Region
from bayes_sd.formats.interactions import usdb
from bayes_sd.formats.level_tables import read_levels
from bayes_sd.observables import evaluate
from bayes_sd.resources import MODELS


@pytest.fixture(scope="session")
def table():
    return read_levels(MODELS / "levels.csv", usdb())


@pytest.fixture(scope="session")
def region():
    """Around USDB, with widths from 1 to 200 keV along random directions, like a posterior's."""
    directions = np.linalg.qr(np.random.default_rng(1).standard_normal((66, 66)))[0]
    return Region(usdb(), directions * np.geomspace(1e-3, 0.2, 66))


@pytest.fixture(scope="session")
def values():
    """USDB's exact values of some observables, as an array."""
    return lambda names, **options: np.array([v.value for v in evaluate(names, usdb(), **options)])
