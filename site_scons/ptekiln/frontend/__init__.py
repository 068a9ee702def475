"""From a model file to a lowered program. This is the only package that imports torch."""
