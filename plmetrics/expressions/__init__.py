"""Metrics as Polars expressions: the `Expr.metrics` namespace and its typed twins."""
