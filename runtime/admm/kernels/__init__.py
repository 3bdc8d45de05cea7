"""Numba source of the solver. Imported only to compile it: see `native`."""
