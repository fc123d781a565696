"""From a scan to a better model: judge its events, then learn from the verdicts."""
