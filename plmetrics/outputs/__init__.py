"""Showing results, and writing them to files."""
