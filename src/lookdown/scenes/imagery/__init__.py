"""Image files: decoding, bit depth and ground resolution."""
