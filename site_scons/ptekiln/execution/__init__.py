"""Run a program, on the NPU simulator alone or as firmware, and judge its outputs."""
