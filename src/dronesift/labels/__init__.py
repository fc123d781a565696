"""Label files: one module a format, one table out."""
