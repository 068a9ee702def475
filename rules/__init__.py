"""The builders, which only declare each stage's inputs and outputs. This is the only package that imports SCons."""
