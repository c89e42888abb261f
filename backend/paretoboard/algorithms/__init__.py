"""Algorithms. Each is a settings model and a generator of snapshots, and knows nothing of jobs or storage."""
