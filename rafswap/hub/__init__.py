"""Model folders: on disk, on the Hub, from published checkpoints and in a Space."""
