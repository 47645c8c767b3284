"""The networks. They take and give tensors, and know nothing of photos."""
