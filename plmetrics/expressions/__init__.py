"""The metric functions: Polars expressions, the `Expr.metrics` namespace, and plain arrays."""
