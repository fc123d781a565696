"""Search folders of recordings, and report what flew."""

from dronesift.archive.run import Scan, scan

__all__ = ["Scan", "scan"]
