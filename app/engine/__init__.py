"""Group commit with compare-and-set, over a cache of each estimator's record."""
