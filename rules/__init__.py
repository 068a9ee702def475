"""The SCons builders. A rule only declares a stage's inputs and outputs. This is the only package that imports SCons."""
