"""How the learners' kernels are compiled. Numba's cache does not notice an edit here."""

from numba import njit

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
