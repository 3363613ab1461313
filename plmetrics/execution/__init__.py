"""Running work in bounded memory: on this thread, on a thread pool or on a Dask cluster."""
