"""Build a PyTorch model into Cortex-M + Ethos-U firmware."""
