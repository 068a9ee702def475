"""A program as `runtime=direct` runs it: its steps, where its tensors lie, and its constants."""
