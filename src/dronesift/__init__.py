"""Train, measure and run drone detectors on surveillance video."""

__version__ = "0.2.0"
