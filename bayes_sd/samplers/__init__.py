"""emcee and PyMC behind one call, on any density that is roughly a standard normal."""
