"""One reader a file. Each has `recognises(folder)` and `read(folder)`."""
