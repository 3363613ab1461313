"""Speed jobs for single features. Each module has a list `JOBS`."""
