"""Matrix elements between eigenstates: one-body densities and the Coulomb energy."""
