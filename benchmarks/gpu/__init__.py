"""`make gpu-check`: whether lookdown works on a CUDA GPU, and how fast. It downloads nothing."""
