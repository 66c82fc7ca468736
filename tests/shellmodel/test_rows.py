"""The kernels for a few long vectors, against NumPy in float64."""

import numpy as np
import pytest

from bayes_sd.shellmodel.eigen.rows import combine, orthonormalise_rows, overlaps


@pytest.mark.parametrize("length", [40, 2048, 5003])
@pytest.mark.parametrize(("few", "many"), [(0, 3), (1, 1), (2, 4), (3, 9), (17, 22)])
def test_products(few, many, length):
    rng = np.random.default_rng(length)
    rows, mixing = rng.standard_normal((many, length), np.float32), rng.normal(size=(few, many))
    exact = rows.astype(float)
    np.testing.assert_allclose(
        overlaps(rows[:few], rows), exact[:few] @ exact.T, atol=1e-6 * length
    )
    added = combine(mixing, rows, rows[:few].copy(), add=True)
    np.testing.assert_allclose(added, exact[:few] + mixing @ exact, atol=1e-5)
    combine(mixing, rows, rows[:few])
    np.testing.assert_allclose(rows, np.vstack([mixing @ exact, exact[few:]]), atol=1e-5)


@pytest.mark.parametrize("length", [40, 5003])
def test_only_what_is_new_is_kept_whatever_its_size(length):
    drawn = np.random.default_rng(0).normal(size=(length, 7))
    units = np.ascontiguousarray(np.linalg.qr(drawn)[0].T, np.float32)
    known, (a, b) = units[:5], units[5:]
    rows = np.array([1e-6 * a, 1e3 * (known[0] + 0.01 * b), known[1] + a, 0 * a])
    found = orthonormalise_rows(rows, known).astype(float)
    assert found @ found.T == pytest.approx(np.eye(2), abs=1e-5)
    assert np.abs(found @ known.T).max() < 1e-5
    assert np.linalg.svd(found @ units[5:].T)[1] == pytest.approx([1, 1], abs=1e-5)
