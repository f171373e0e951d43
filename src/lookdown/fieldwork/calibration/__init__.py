"""Measuring a printer and a camera from photographs of a known picture, for the simulation to use."""
