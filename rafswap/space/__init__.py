"""The files that make the package a Space. An installed RAFSwap has no repository to take them from."""
