"""Mathematics of solution sets: NumPy in, NumPy out. Rows are policies; every objective is maximised.

SciPy's submodules load lazily, so that a command imports only those that it uses.
"""
