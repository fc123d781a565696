"""Sampling, augmentation and the one training loop."""
