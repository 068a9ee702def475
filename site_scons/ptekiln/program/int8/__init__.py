"""Integer layers on the CPU: what they are, what they compute, and the C kernel that runs each."""
