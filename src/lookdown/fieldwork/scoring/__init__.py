"""Running detectors on the frames, and turning what they find into figures by altitude."""
