"""Running jobs: processes, workers and the queue."""
