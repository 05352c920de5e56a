"""The quadrature behind `compare`: arms are tabulated on one axis, then ranked and divided from their tables."""
