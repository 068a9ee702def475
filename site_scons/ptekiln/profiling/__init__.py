"""Where time and memory go: per-layer figures, ETDump and traces."""
