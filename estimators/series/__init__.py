"""The mathematics of the kind `time_series`.

`update` takes one row at a time through `pace`, `seasons`, `smoothers`, `calibration`, `detection`, `incidents` and
`bins`, which change a `Memory` in place. They keep to the part of Python that Numba compiles; see `compiled`.
`forecast` and `crossing` only read a memory, with NumPy.
"""
