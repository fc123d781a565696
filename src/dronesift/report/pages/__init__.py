"""The pages' templates and scripts."""
