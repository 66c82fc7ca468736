"""One-body jumps, laid out for the proton-neutron kernel.

The kernel's table holds V for each proton operator (rows) and neutron operator (columns). Both
list a†_α a_γ and then −a†_α a_γ, so a jump needs no sign. Further rows hold Σ_α n_α V_αβαδ for
each proton determinant: all its jumps onto itself, merged.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.shellmodel.determinants import Jumps, Species
from bayes_sd.shellmodel.kernels import TILE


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
    mask = np.frombuffer(used, bool)
    source, target, operator = _signed(species.jumps, mask)
    stays = np.flatnonzero(species.filled @ mask[:: size + 1])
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
    size = species.space.size
    mask = np.frombuffer(used, bool)
    source, target, operator = _signed(species.jumps, mask)
    stays, substate = np.nonzero(species.filled * mask[:: size + 1])
    source, target = np.r_[source, stays], np.r_[target, stays]
    operator = np.r_[operator, substate * (size + 1)]

    reach = max(orbit.two_j for orbit in species.space.orbits)
    sectors = len(species.sector_starts) - 1
    group = (reach + species.sector[target] - species.sector[source]) * sectors + species.sector[
        target
    ]
    run = group * len(species) + target
    order = np.argsort(run, kind="stable")
    jumps = np.column_stack([species.position[target], species.position[source], operator, run])[
        order
    ]
    jumps[:, 3] = np.diff(jumps[:, 3], append=-1) != 0
    starts = np.searchsorted(group[order], np.arange((2 * reach + 1) * sectors + 1))
    return NeutronJumps(jumps.astype(np.uint32), starts, reach)


def _signed(jumps: Jumps, used: Booleans) -> tuple[Integers, Integers, Integers]:
    kept = used[jumps.operator]
    operator = jumps.operator[kept] + len(used) * (jumps.sign[kept] < 0)
    return jumps.source[kept], jumps.target[kept], operator
