"""A block Davidson eigensolver that advances one search for each J in step."""

from collections.abc import Callable, Mapping

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import ConvergenceError
from bayes_sd.shellmodel.eigen.rows import combine, orthonormalise_rows, overlaps
from bayes_sd.shellmodel.jscheme.coupled import Vectors
from bayes_sd.shellmodel.simd import LANES, in_any_order
from bayes_sd.shellmodel.threads import for_each

MAX_ITERATIONS = 400
BUFFER_STATES = 1
"""States followed above the wanted ones, until they are clearly above them."""
_BUFFER_RESIDUAL = 0.5  # MeV
_FINEST_RESIDUAL = 3e-4  # MeV, safely above float32's rounding
_SMALLEST_DENOMINATOR = 2.0  # MeV
_RESTART = 4
"""A subspace is cut back once it has this many vectors for each state that it follows."""
_SPARE_STATES, _LARGE = 2, 20_000
"""With this many states of one J, products cost most, and following more states saves some."""
_SPARE_ROWS = 40
_SMALL_NUCLEUS = 64
"""If no J has more states than this, searches start from the whole space."""
Goals = Mapping[int, tuple[int, float]]
"""For each 2J, how many states are wanted, and the energy that they lie below."""


def orthonormalise(columns: Floats, against: Floats | None = None) -> Floats:
    """An orthonormal basis of what the columns add to the orthonormal `against`."""
    others = np.ascontiguousarray((columns[:, :0] if against is None else against).T, np.float32)
    return orthonormalise_rows(np.array(columns.T, np.float32, order="C"), others).T


class Search:
    """The growing subspace of one J. `diagonal` and `energies` are those of the shifted H.

    `excess` is by what factor each residual is still too large, and so its claim to room in a
    product. Spare states, which need not converge, get the least claim: just over 1.

    The vectors are the first rows of `_basis`. Those after them hold the residuals, and then the
    `pending` directions that are made of these, so that an iteration allocates nothing large.
    """

    def __init__(self, diagonal: Floats, width: int, start: Floats | None = None) -> None:
        self._diagonal, dimension = diagonal.astype(np.float32), len(diagonal)
        self._basis = self._products = np.empty((0, dimension), np.float32)
        self._matrix = self._ritz = self._previous = np.empty((0, 0))
        self._size = 0
        self.energies: Floats = np.empty(0)
        self.excess: Floats = np.ones(1)
        if dimension <= width:
            self.pending = self._next_rows(dimension).T
            self.pending[:] = np.eye(dimension)
            return
        given = self._basis if start is None else start.T
        rows = self._next_rows(max(width, len(given)))
        rows[: len(given)], noise = given, rows[len(given) :]
        # Random, because a start with any symmetry never finds the states that lack it.
        np.random.default_rng(dimension).standard_normal(dtype=np.float32, out=noise)
        noise /= (self._diagonal - self._diagonal.min() + 4) ** 3
        self.pending = orthonormalise_rows(rows, rows[:0]).T

    def extend(self, products: Floats) -> None:
        """Add the `pending` directions, given H times them."""
        old, size = self._size, self._size + products.shape[1]
        self._products[old:size] = products.T
        matrix = np.empty((size, size))
        matrix[:old, :old] = self._matrix
        matrix[old:] = overlaps(self._products[old:size], self._basis[:size])
        matrix[:old, old:] = matrix[old:, :old].T
        self._matrix, self._size, self._previous = (matrix + matrix.T) / 2, size, self._ritz
        self.energies, self._ritz = np.linalg.eigh(self._matrix)

    def assess(self, wanted: int, ceiling: float, tolerance: float) -> None:
        """It has `converged` once the wanted states have, and the buffer clears the `ceiling`."""
        needed = wanted + BUFFER_STATES
        spare = _SPARE_STATES * (wanted and len(self._diagonal) > _LARGE)
        width = min(needed + spare, self._size)
        energies = self.energies[:width].astype(np.float32)
        residuals, ritz = self._next_rows(width), self._ritz[:, :width].T
        combine(ritz, self._products[: self._size], residuals)
        combine(-ritz * energies[:, None], self._basis[: self._size], residuals, add=True)
        # A J with no wanted state stops soonest, so it must be surer that none hides below.
        margin = (energies - ceiling) / (4 if wanted else 16)
        allowed = np.clip(margin, tolerance, max(_BUFFER_RESIDUAL, tolerance))
        # An energy's error is residual² / gap, so a close state above calls for a smaller residual.
        gap = energies[wanted] - energies[wanted - 1] if 0 < wanted < width else np.inf
        allowed[:wanted] = min(tolerance, max(gap / 2, _FINEST_RESIDUAL))
        self.excess = np.sqrt(np.vecdot(residuals, residuals)) / allowed
        # Among the spare states, those of the J that is furthest behind come first.
        behind = np.log(self.excess[:needed].max(initial=1))
        self.excess[needed:] = 1 + 1e-2 * behind / np.arange(1, len(self.excess[needed:]) + 1)
        self._short = max(min(needed, len(self._diagonal)) - width, 0)
        self.converged = self.excess.max() <= 1 and not self._short

    def propose(self, least_excess: float) -> None:
        """Set `pending`, to improve the states whose `excess` is over this."""
        width, active = len(self.excess), np.flatnonzero(self.excess > least_excess)
        residuals, energies = self._next_rows(width), self.energies[:width].astype(np.float32)
        if len(active) and self._size > _RESTART * (width + 1):
            self._restart(width + 1)
        directions = self._next_rows(len(active) + self._short)
        for k, direction in zip(active, directions, strict=False):
            _precondition(residuals[k], self._diagonal, energies[k], direction)
        if self._short:
            rng = np.random.default_rng(self._size)
            rng.standard_normal(dtype=np.float32, out=directions[len(active) :])
        if len(directions):
            directions = orthonormalise_rows(directions, self._basis[: self._size])
        self.pending = directions.T

    def eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """The lowest energies, summed in float64, and their vectors."""
        ritz = self._ritz[:, :count].T
        vectors, products = (
            combine(ritz, rows[: self._size], np.empty((len(ritz), rows.shape[1]), np.float32))
            for rows in (self._basis, self._products)
        )
        norms = np.einsum("ij,ij->i", vectors, vectors, dtype=float)
        energies = np.einsum("ij,ij->i", vectors, products, dtype=float) / norms
        return energies, vectors.T / np.sqrt(norms, dtype=np.float32)

    def _next_rows(self, count: int) -> Floats:
        """Those after the subspace. Spare rows take no memory until they are used."""
        if (end := self._size + count) > len(self._basis):
            self._basis = _lengthened(self._basis[: self._size], 2 * end + _SPARE_ROWS)
            self._products = _lengthened(self._products[: self._size], len(self._basis))
        return self._basis[self._size : end]

    def _restart(self, width: int) -> None:
        """Keep the lowest Ritz vectors and those of the step before, as conjugate gradients do."""
        previous = np.zeros((self._size, min(width, len(self._previous))))
        previous[: len(self._previous)] = self._previous[:, :width]
        kept = np.linalg.qr(np.hstack([self._ritz[:, :width], previous]))[0]
        for rows in (self._basis, self._products):
            combine(kept.T, rows[: self._size], rows[: kept.shape[1]])
        self._matrix, self._size = kept.T @ self._matrix @ kept, kept.shape[1]
        self.energies, self._ritz = np.linalg.eigh(self._matrix)


def begin_searches(
    diagonal: Mapping[int, Floats], widths: Mapping[int, int], start: Vectors
) -> tuple[dict[int, Search], float]:
    """A search for each 2J, and the shift in MeV that H must be given for them."""
    shift = min(float(values.min()) for values in diagonal.values())
    least = _SMALL_NUCLEUS * all(len(values) <= _SMALL_NUCLEUS for values in diagonal.values())

    def begin(two_j: int) -> Search:
        return Search(diagonal[two_j] - shift, max(widths[two_j], least), start.get(two_j))

    return dict(zip(widths, for_each(begin, widths), strict=True)), shift


def converge(
    searches: Mapping[int, Search],
    multiply: Callable[[Vectors], Vectors],
    goals: Callable[[], Goals],
    tolerance: float,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Iterate until every wanted residual |Hψ − Eψ| is under `tolerance`, in MeV."""
    settled: dict[int, int] = {}

    def extend(products: tuple[int, Floats]) -> None:
        searches[products[0]].extend(products[1])

    def assess(goal: tuple[int, tuple[int, float]]) -> None:
        two_j, (wanted, ceiling) = goal
        searches[two_j].assess(wanted, ceiling, tolerance)
        settled[two_j] = wanted if searches[two_j].converged else -1

    def propose(choice: tuple[int, float]) -> None:
        searches[choice[0]].propose(choice[1])

    digits = []
    for _ in range(MAX_ITERATIONS):
        pending = {two_j: s.pending for two_j, s in searches.items() if s.pending.shape[1]}
        if not pending:
            break
        for_each(extend, multiply(pending).items())
        unsettled = {j: goal for j, goal in goals().items() if settled.get(j, -1) < goal[0]}
        for_each(assess, unsettled.items())
        for_each(propose, _least_excesses({j: searches[j].excess for j in unsettled}).items())
        digits.append(np.log10(max(search.excess.max(initial=1) for search in searches.values())))
        progress(1 - min(digits) / max(*digits, 1))
    if not all(search.converged for search in searches.values()):
        raise ConvergenceError(
            f"The eigensolver did not reach a residual of {tolerance:g} MeV. "
            "Check that the interaction's values are in MeV."
        )


def _least_excesses(excesses: Mapping[int, Floats]) -> dict[int, float]:
    """For each 2J. A paired product has room for LANES vectors of even J, and as many of odd J. If
    a few more would need another, those that are nearest to convergence wait."""
    least: dict[int, float] = {}
    for odd in (0, 1):
        own = {j: excess for j, excess in excesses.items() if j // 2 % 2 == odd}
        active = sorted(e for excess in own.values() for e in excess.tolist() if e > 1)
        least |= dict.fromkeys(own, active[-LANES - 1] if LANES < len(active) <= 2 * LANES else 1.0)
    return least


def _lengthened(rows: Floats, count: int) -> Floats:
    longer = np.empty((count, rows.shape[1]), np.float32)
    longer[: len(rows)] = rows
    return longer


@in_any_order
def _precondition(residual: Floats, diagonal: Floats, energy: float, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = residual[k] / max(diagonal[k] - energy, np.float32(_SMALLEST_DENOMINATOR))
