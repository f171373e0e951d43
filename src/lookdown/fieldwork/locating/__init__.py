"""Finding a print and its target in each frame."""
