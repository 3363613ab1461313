"""Intervals and tests, vectorised over groups. Inside this package, NaN stands for undefined."""
