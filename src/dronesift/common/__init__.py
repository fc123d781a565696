"""Plumbing that knows nothing of drones: errors, safe writes, progress, workers, cache keys."""
