"""One module a format. Each has `SUFFIXES`, `recognise(file)` and `read(files, tree, settings)`."""
