"""Dense optical flow, which the first paper feeds to its detector."""
