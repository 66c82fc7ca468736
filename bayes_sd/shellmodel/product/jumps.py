"""H_pn, from the one-body jumps a†_α a_γ of the row species and of the column species.

The kernel's table holds V for each row operator and column slot. Both list a†_α a_γ and then
−a†_α a_γ, so a jump needs no sign. Further rows hold Σ_α n_α V_αβαδ for each row determinant: all
its jumps onto itself, merged.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (An intrinsic is defined with a typing context that its callers do not pass.)

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bayes_sd.arrays import Booleans, Floats, Integers, starts_of
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.product.contractions import contract_proton_neutron, unsigned
from bayes_sd.shellmodel.product.determinants import Species, find, kept_for_species
from bayes_sd.shellmodel.product.elements import (
    jump_groups,
    jump_slots,
    proton_neutron_table,
    proton_neutron_tables,
)
from bayes_sd.shellmodel.product.kernels import SLOT_BITS, TILE, apply_proton_neutron
from bayes_sd.shellmodel.simd import LANES, kernel
from bayes_sd.shellmodel.space import substates
from bayes_sd.shellmodel.threads import share_out, thread_count

OPERATOR_BITS = 13
"""Enough for the signed a†_α a_γ of 62 substates."""


class Listed(NamedTuple):
    """Those between the sectors s and t are `rows` from starts[s × sectors + t]."""

    rows: Integers
    starts: Integers


class ProtonNeutronOperator:
    """The H_pn of these coefficients, for products within `blocks`."""

    def __init__(self, basis: MSchemeBasis, coefficients: Floats, blocks: Booleans) -> None:
        rows = basis.rows
        elements = proton_neutron_table(basis.space, basis.row_kind, coefficients)
        signed = np.concatenate([elements, -elements], 2, dtype=np.float32)
        filled = (rows.bits[:, None] >> np.arange(rows.size) & 1).astype(np.float32)
        flat = signed.reshape(rows.size**2, -1)
        self._table = np.vstack([flat, -flat, filled @ flat[:: rows.size + 1]])

        # Only jumps that have an element are listed, which makes a single term cheap.
        tiles = row_tiles(rows, elements.any(axis=2).tobytes(), flat.shape[1], True)
        self._lists, self._targets = _routes(
            basis, tiles, _used_columns(basis, elements != 0), blocks
        )

    def add(self, x: Floats, y: Floats, blocks: Booleans) -> None:
        """y += H_pn x in these blocks."""
        (routes, *lists), chosen = self._lists, blocks[self._targets]
        cuts = _cuts(routes[chosen], self._targets[chosen])
        share_out(apply_proton_neutron, routes[chosen], cuts, *lists, self._table, x, y)


def _cuts(routes: Integers, targets: Integers) -> Integers:
    """The target blocks are laid end to end, and each thread takes an equal stretch of their work.
    So few blocks are split, which would make two threads read all of their sources."""
    work = np.bincount(targets, (routes[:, 5] - routes[:, 4]) * (routes[:, 7] - routes[:, 6]))
    ends = np.linspace(0, work.sum(), thread_count() + 1)
    shares = (ends - (work.cumsum() - work)[targets, None]) / work[targets, None]
    return np.rint(shares.clip(0, 1) * routes[:, 8:]).astype(np.int64)


def proton_neutron_terms_between(
    basis: MSchemeBasis, bra: Floats, ket: Floats, blocks: Booleans
) -> Floats:
    """bra · (term ket) within the blocks, shape (terms, LANES), and 0 for all but pn terms."""
    tables = proton_neutron_tables(basis.space.whole, basis.row_kind)
    rows, columns = (np.ones((own.size,) * 2, bool) for own in (basis.rows, basis.columns))
    sums = np.zeros((2 * rows.size, 2 * tables.shape[0] // rows.size, LANES))
    tiles = row_tiles(basis.rows, rows.tobytes(), sums.shape[1], False)
    (routes, *lists), targets = _routes(basis, tiles, columns, blocks)
    contract_proton_neutron(routes[blocks[targets]], *lists, bra, ket, sums)
    return np.asarray(tables.T @ unsigned(sums))


def _routes(
    basis: MSchemeBasis, tiles: Listed, used_columns: Booleans, blocks: Booleans
) -> tuple[tuple[Integers, Integers, Integers], Integers]:
    """The kernels' routes, tiles and jumps, and each route's target block."""
    jumps = column_jumps(
        basis.columns, used_columns.tobytes(), basis.span(1 - basis.row_kind, blocks)
    )
    row, column, offset, stride = basis.blocks
    target, source = basis.neighbours
    by_row = row[source] * len(basis.rows.sectors) + row[target]
    by_column = column[target] * len(basis.columns.sectors) + column[source]
    ends = (offset[source], stride[source], offset[target], stride[target])
    work = (*tiles.starts[[by_row, by_row + 1]], *jumps.starts[[by_column, by_column + 1]])
    has_work = (work[0] < work[1]) & (work[2] < work[3])
    widths = np.diff(basis.columns.sector_starts)[column[target]]
    routes = np.column_stack([*ends, *work, widths])[has_work]
    return (routes, tiles.rows, jumps.rows), target[has_work]


def _used_columns(basis: MSchemeBasis, is_used: Booleans) -> Booleans:
    """Which a†_β a_δ of the column species have an element. H is symmetric, so the order of β and δ
    does not matter, nor the sign of a group."""
    row_groups, groups = (jump_groups(kind.orbits) for kind in (basis.rows, basis.columns))
    reach = max(row_groups.max(), groups.max()) + 1
    by_group = np.zeros((2 * reach, is_used.shape[2]), bool)
    alpha, gamma, slot = np.nonzero(is_used)
    by_group[row_groups[gamma, alpha], slot] = True
    used = by_group[groups, jump_slots(basis.columns.orbits)]
    # Whole orbits, so that the terms of every J share a list.
    orbit = np.array([own for own, _ in substates(basis.columns.orbits)])
    alike = orbit[:, None] == orbit
    return alike @ used @ alike


def _row_tiles(kind: Species, used: bytes, table_width: int, merge: bool) -> Listed:
    """From sector s to t. A tile is: source, width, TILE targets, and their rows of the table."""
    mask, operators = _mask(kind, used), kind.size**2
    codes = np.arange(operators).reshape(mask.shape)
    jumps, starts = _listed(
        kind, (0, len(kind)), mask, codes, operators, OPERATOR_BITS, merge=merge
    )
    target, word = jumps[:-1].T.astype(np.int64)
    run_starts = np.flatnonzero(word >> OPERATOR_BITS)
    run = np.cumsum(word >> OPERATOR_BITS > 0) - 1
    source, slot = (
        (word[run_starts] >> OPERATOR_BITS)[run] - 1,
        np.arange(len(run)) - run_starts[run],
    )
    operator = word % (1 << OPERATOR_BITS)
    sector = np.repeat(np.arange(len(starts) - 1) // len(kind.sectors), np.diff(starts))
    operator += (operator == 2 * operators) * (kind.sector_starts[sector] + source)

    slot %= TILE
    tile, first = np.cumsum(slot == 0) - 1, np.flatnonzero(slot == 0)
    tiles = np.zeros((len(first), 2 + 2 * TILE), np.int32)
    tiles[:, 0], tiles[:, 1] = source[first], np.bincount(tile)
    tiles[tile, 2 + slot], tiles[tile, 2 + TILE + slot] = target, operator * table_width
    return Listed(tiles, np.searchsorted(first, starts))


def _column_jumps(kind: Species, used: bytes, span: range) -> Listed:
    """Into sector s from t. A jump is its source, and a word that holds its signed slot and, for
    the first into each target, that target + 1. Targets are of the families in `span`."""
    slots, targets = jump_slots(kind.orbits), kind.determinants_of(span)
    # Read backwards, the jumps out of a determinant are those into it.
    return _listed(
        kind, targets, _mask(kind, used).T, slots.T, slots.max() + 1, SLOT_BITS, merge=False
    )


row_tiles, column_jumps = kept_for_species(_row_tiles, 2), kept_for_species(_column_jumps, 2)


def _mask(kind: Species, used: bytes) -> Booleans:
    return np.frombuffer(used, bool).reshape(kind.size, kind.size)


def _listed(
    kind: Species,
    ends: tuple[int, int],
    used: Booleans,
    codes: Integers,
    negative: int,
    shift: int,
    *,
    merge: bool,
) -> Listed:
    """The jumps out of the determinants between `ends`, with codes[α, γ], plus `negative` if their
    sign is.

    With `merge`, those onto itself are one jump, with the code 2 × `negative`.
    """
    created = used.T @ (1 << np.arange(kind.size))
    given = (
        *ends,
        kind.bits,
        kind.sector,
        kind.position,
        kind.hash_table,
        kind.sector_after,
        created,
    )
    rule = (np.ascontiguousarray(codes), int(negative), shift, merge)
    counts = np.zeros(len(kind.sectors) ** 2, np.int64)
    _jumps(*given, *rule, counts, np.empty((0, 2), np.uint32))
    starts = starts_of(counts)
    # One more, which looks like the start of a run, ends the last.
    jumps = np.empty((starts[-1] + 1, 2), np.uint32)
    jumps[-1] = 1 << shift
    _jumps(*given, *rule, starts[:-1].copy(), jumps)
    return Listed(jumps, starts)


@kernel
def _jumps(
    first: int,
    last: int,
    bits: Integers,
    sector: Integers,
    position: Integers,
    hash_table: Integers,
    sector_after: Integers,
    created: Integers,
    codes: Integers,
    negative: int,
    shift: int,
    merge: bool,
    ends: Integers,
    jumps: Integers,
) -> None:
    """Write each jump at the `ends` of its two sectors, and advance that. Without room, only count.

    The bits of created[γ] are the α that are used.
    """
    sectors, size = sector_after.shape[:2]
    latest, filled_below = np.full(sectors, -1), np.zeros(size + 1, np.int64)
    for own in range(first, last):
        for k in range(size):
            filled_below[k + 1] = filled_below[k] + (bits[own] >> k & 1)
        filled, has_stayed = bits[own], False
        while filled:
            gamma = trailing_zeros(filled)
            filled &= filled - 1
            rest = bits[own] ^ (1 << gamma)
            free = created[gamma] & ~rest
            while free:
                alpha = trailing_zeros(free)
                free &= free - 1
                after, stays = sector_after[sector[own], alpha, gamma], merge and alpha == gamma
                if after < 0 or (stays and has_stayed):
                    continue
                has_stayed |= stays
                k = ends[sector[own] * sectors + after]
                ends[sector[own] * sectors + after] += 1
                if len(jumps):
                    flips = filled_below[gamma] + filled_below[alpha] + (alpha > gamma)
                    code = 2 * negative if stays else codes[alpha, gamma] + negative * (flips & 1)
                    jumps[k, 0] = position[find(hash_table, bits, rest | 1 << alpha)]
                    jumps[k, 1] = code | (latest[after] != own) * (position[own] + 1) << shift
                    latest[after] = own
