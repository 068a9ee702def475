"""From a `.tflite` to the same standard `.pte` that a PyTorch model becomes. Nothing here imports torch."""
