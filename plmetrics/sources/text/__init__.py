"""Delimited text: its header, its rows, and the dtypes that its columns get."""
