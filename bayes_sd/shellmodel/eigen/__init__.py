"""The lowest eigenstates, their energies, and their derivatives by the parameters."""
