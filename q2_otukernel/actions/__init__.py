"""The functions behind the actions: align ids, call the core, wrap the result.

Every ``qiime`` command imports these modules, so they import whatever needs
numba, torch or matplotlib inside the function that uses it.
"""
