"""From edits of single frames to a steady, marked video file."""
