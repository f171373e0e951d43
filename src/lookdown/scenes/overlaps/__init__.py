"""Finding from the pixels which images repeat or overlap others: keypoints, an index, then a geometric check."""
