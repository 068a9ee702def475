"""Reading and writing ExecuTorch programs, and compiling their partitions. Nothing here imports torch."""
