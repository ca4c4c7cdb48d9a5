"""Where a task runs: on the event loop, in a worker process, or on a Dask cluster."""
