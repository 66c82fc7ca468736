"""The Hamiltonian times a vector, in the M scheme, without a stored matrix."""
