"""One-body jumps, laid out for the proton-neutron kernel.

The kernel's table holds V for each proton operator (rows) and neutron operator (columns). Both
list a†_α a_γ and then −a†_α a_γ, so a jump needs no sign. Further rows hold Σ_α n_α V_αβαδ for
each proton determinant: all its jumps onto itself, merged.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.shellmodel.product.determinants import Species
from bayes_sd.shellmodel.product.kernels import TILE


class ProtonTiles(NamedTuple):
    """A row of `tiles` is: source, width, TILE targets, and where their TILE table rows start.

    Those from sector s to sector t begin at starts[t × sectors + s].
    """

    tiles: Integers
    starts: Integers


class NeutronJumps(NamedTuple):
    """A row of `jumps` is: target, source, table column, and whether it is the target's last.

    Those into sector t that raise M by ΔM begin at starts[(reach + ΔM) × sectors + t].
    """

    jumps: Integers
    starts: Integers
    reach: int


def proton_neutron_table(protons: Species, two_body: Floats) -> tuple[Floats, bytes]:
    """The flat table, and which a†_α a_γ have any element in it (the same for both kinds)."""
    size = protons.space.size
    elements = two_body.transpose(0, 2, 1, 3).reshape(size**2, size**2).astype(np.float32)
    signed = np.hstack([elements, -elements])
    merged = protons.filled.astype(np.float32) @ signed[:: size + 1]
    return np.vstack([signed, -signed, merged]).ravel(), elements.any(axis=1).tobytes()


@lru_cache(maxsize=512)
def proton_tiles(species: Species, used: bytes) -> ProtonTiles:
    size, sectors = species.space.size, len(species.sector_starts) - 1
    mask = _mask(used, size)
    source, target, created, removed, sign = species.jumps(mask & ~np.eye(size, dtype=bool))
    operator = _table_index(created, removed, sign, size)
    stays = np.flatnonzero(species.filled @ mask.diagonal())
    source, target = np.r_[source, stays], np.r_[target, stays]
    row_start = np.r_[operator, 2 * size**2 + stays] * 2 * size**2

    group = species.sector[target] * len(species) + source
    order = np.argsort(group, kind="stable")
    source, target, row_start, group = source[order], target[order], row_start[order], group[order]
    slot = (np.arange(len(group)) - np.searchsorted(group, group)) % TILE
    tile, first = np.cumsum(slot == 0) - 1, np.flatnonzero(slot == 0)

    tiles = np.zeros((len(first), 2 + 2 * TILE), np.int64)
    tiles[:, 0], tiles[:, 1] = species.position[source[first]], np.bincount(tile)
    tiles[tile, 2 + slot], tiles[tile, 2 + TILE + slot] = species.position[target], row_start
    route = species.sector[target[first]] * sectors + species.sector[source[first]]
    return ProtonTiles(tiles, np.searchsorted(route, np.arange(sectors**2 + 1)))


@lru_cache(maxsize=512)
def neutron_jumps(species: Species, used: bytes) -> NeutronJumps:
    size, sectors = species.space.size, len(species.sector_starts) - 1
    # Read backwards, the jumps come in the order of their targets.
    target, source, removed, created, sign = species.jumps(_mask(used, size).T)
    reach = max(orbit.two_j for orbit in species.space.orbits)
    group = (reach + species.sector[target] - species.sector[source]) * sectors
    group += species.sector[target]
    groups = (2 * reach + 1) * sectors
    # NumPy sorts short integers in linear time.
    order = np.argsort(group.astype(np.min_scalar_type(groups)), kind="stable")
    group, target = group[order], target[order]

    jumps = np.empty((len(order), 4), np.uint32)
    jumps[:, 0], jumps[:, 1] = species.position[target], species.position[source[order]]
    jumps[:, 2] = _table_index(created, removed, sign, size)[order]
    jumps[:, 3] = np.diff(group * len(species) + target, append=-1) != 0
    starts = np.searchsorted(group, np.arange(groups + 1))
    return NeutronJumps(jumps, starts, reach)


def _mask(used: bytes, size: int) -> Booleans:
    return np.frombuffer(used, bool).reshape(size, size)


def _table_index(created: Integers, removed: Integers, sign: Integers, size: int) -> Integers:
    return created * size + removed + size**2 * (sign < 0)
