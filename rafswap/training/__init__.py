"""Everything that makes weights. Nothing in inference imports it."""
