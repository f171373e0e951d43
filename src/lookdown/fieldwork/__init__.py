"""Testing a print through a real camera: making it, reading the footage, finding it and scoring it."""
