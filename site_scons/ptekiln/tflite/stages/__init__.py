"""The stages from a `.tflite` to a checked program."""
