"""Decoding with true timestamps and damage reports, and writing clips."""
