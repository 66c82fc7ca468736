"""From a comparison to a verdict, and to what Laplace may be used for."""

from typing import Literal, NamedTuple

import numpy as np

from bayes_sd.samplers.sampling import Diagnostics
from bayes_sd.validation.comparison import SHIFT_TOLERANCE, WIDTH_TOLERANCE, Comparison

MIN_ESS = 400
MAX_RHAT = 1.01
"""Whatever rule the run itself was given: shorter chains cannot resolve the tolerances."""
USABLE_SHARE = 0.9
"""Of a group's members that must hold for Laplace to be of use there."""


class Verdict(NamedTuple):
    verdict: Literal["adequate", "partly adequate", "inadequate", "undetermined"]
    sentences: list[str]


def judge(comparison: Comparison, diagnostics: Diagnostics) -> Verdict:
    if (
        not diagnostics.converged
        or diagnostics.min_ess < MIN_ESS
        or diagnostics.max_rhat > MAX_RHAT
    ):
        why = (
            f"The chains are too short to judge by: ESS {diagnostics.min_ess:.0f} and R-hat "
            f"{diagnostics.max_rhat:.3f}, where a converged run with {MIN_ESS} and {MAX_RHAT} is "
            "needed. "
            "Sample for longer."
        )
        return Verdict("undetermined", [why])

    failures = comparison.failures
    usable = [name for name, wrong in failures.items() if np.mean(~wrong) >= USABLE_SHARE]
    unusable = [name for name in failures if name not in usable]

    def listed(names: list[str]) -> str:
        counts = {name: (np.count_nonzero(failures[name]), len(failures[name])) for name in names}
        return ", ".join(
            name
            if total == 1
            else f"{name} ({wrong} of {total} off)"
            if wrong
            else f"all {total} {name}"
            for name, (wrong, total) in counts.items()
        )

    sentences = []
    if usable:
        sentences.append(
            f"Laplace may be used, to {SHIFT_TOLERANCE}σ in position and {WIDTH_TOLERANCE:.0%} in "
            f"width, for {listed(usable)}."
        )
    if unusable:
        sentences.append(f"Use MCMC for {listed(unusable)}.")
    if failures["principal components"].any():
        shift, width, _ = (estimate.value for estimate in comparison.components)
        moved, resized = np.argmax(np.abs(shift)), np.argmax(np.abs(np.log(width)))
        sentences.append(
            f"Component {moved + 1} has the largest shift, {shift[moved]:+.2f}σ, and component "
            f"{resized + 1} the worst width, {width[resized]:.2f} times Laplace's."
        )
    joint = comparison.joint
    figures = (
        f"Pareto k {joint.pareto_k:.2f}, {joint.importance_share:.1%} of draws effective, and "
        f"{joint.tail_share.value[0]:.1%} of the posterior outside the 99% ellipsoid"
    )
    if comparison.joint_holds:
        sentences.append(f"As a joint distribution it holds: {figures}.")
    else:
        sentences.append(f"Its draws do not stand in for the joint posterior: {figures}.")
    if comparison.joint_holds and not any(wrong.any() for wrong in failures.values()):
        return Verdict("adequate", sentences)
    # One observable that happens to hold says nothing of the approximation as a whole.
    holds_widely = any(len(failures[name]) > 1 for name in usable)
    return Verdict("partly adequate" if holds_widely else "inadequate", sentences)
