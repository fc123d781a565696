"""What every layer shares: errors, settings, safe writes, progress and per-clip workers."""
