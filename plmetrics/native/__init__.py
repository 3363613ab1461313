"""The native plan: metrics and curves from built-in Polars expressions alone.

It defines the count table. The NumPy kernel and the ways beyond memory fill the same table faster
or on more rows, and are tested against it. Nothing here imports NumPy or calls back into Python.
"""
