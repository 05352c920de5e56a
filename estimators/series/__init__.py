"""The mathematics of the kind `time_series`.

`update` takes one row at a time through modules that change a `Memory` in place, and keep to the part of Python that
Numba compiles (see `compiled`):

- `start`, `pace`, `seasons`, `smoothers` and `calibration` predict the row.
- `detection`, `extremes`, `repeats`, `habits`, `shifts` and `incidents` judge it.
- `bins` keeps the past for forecasts, and `outlook` notes what a summary shows.

`ensemble`, `profiles`, `forecast`, `crossing` and `reports` only read a memory, with NumPy.
"""
