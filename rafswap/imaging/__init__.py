"""Pictures as files, arrays and tensors: reading, colour and filters."""
