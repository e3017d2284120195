"""How loops are compiled and cached: the only code that uses numba's private parts."""
