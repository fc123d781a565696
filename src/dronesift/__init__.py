"""Train, measure and run drone detectors on surveillance video."""
