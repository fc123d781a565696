"""From tracks to events: one for each flight."""
