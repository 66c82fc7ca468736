"""Which way a nucleus can beta decay, and the reasons why it may have no beta half-life."""

from math import hypot

from bayes_sd.errors import InputError
from bayes_sd.quantities.coulomb import unbound_excess
from bayes_sd.quantities.mass_differences import towards_stability
from bayes_sd.quantities.setting import Measured, Tables
from bayes_sd.shellmodel.nucleus import Nucleus


def measured_q(tables: Tables, parent: Nucleus, daughter: Nucleus) -> Measured | None:
    """The difference of the atomic masses in MeV, if both are measured."""
    q = _listed_q(tables, parent, daughter)
    if q is None or not (tables.masses[parent][2] and tables.masses[daughter][2]):
        return None
    return Measured(q, hypot(tables.masses[parent][1], tables.masses[daughter][1]))


def daughters(tables: Tables, parent: Nucleus, excitation: float) -> list[Nucleus]:
    """The neighbouring isobars that lie lower. Beyond the mass table, the one nearer stability."""
    found = []
    for step in (1, -1):
        daughter = Nucleus(parent.protons + step, parent.neutrons - step)
        q = _listed_q(tables, parent, daughter)
        if daughter == towards_stability(parent) if q is None else (q + excitation > 0):
            found.append(daughter)
    if not found:
        raise InputError(
            f"{parent} is stable against beta decay, as both neighbouring isobars are heavier. "
            "Name a radioactive nucleus."
        )
    return found


def competing_emission(tables: Tables, parent: Nucleus, excitation: float) -> list[str]:
    """Remarks on particle emission. A nucleus that is measured to emit at once is refused."""
    for name, limit in tables.thresholds(parent).items():
        # The barrier can hold back two protons or an alpha particle for longer than beta decay.
        if limit < 0 and tables.masses[parent][2] and name not in ("two-proton", "alpha"):
            raise InputError(
                f"{parent} is unbound to {name} emission by {-limit:.2f} MeV, so it breaks up long "
                "before it could beta decay. Name a bound nucleus."
            )
    unbound = tables.unbound(parent, excitation)
    return [f"{unbound}; counts beta decay only"] if unbound else []


def _listed_q(tables: Tables, parent: Nucleus, daughter: Nucleus) -> float | None:
    if parent not in tables.masses or daughter not in tables.masses:
        return None
    gain = unbound_excess(parent) - unbound_excess(daughter)
    return tables.masses[daughter][0] - tables.masses[parent][0] + gain
