"""Rendered footage, for when there is no real footage."""
