"""Which images repeat or overlap others, judged by their pixels: keypoints, an index, then alignment."""
