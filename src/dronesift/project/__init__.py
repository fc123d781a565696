"""The DVC project: params, presets and layout."""
