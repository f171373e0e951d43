"""The files that a user prints: a patch or a chart at true size, as a PDF or a PNG."""
