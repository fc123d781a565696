"""Matching detections to labels, and the metrics that follow. Knows no network."""
