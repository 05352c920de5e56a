"""From the cells that arrive to the observations that a kind can add."""
