"""Loops over pixels, compiled once and cached on disk."""

import numba

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
