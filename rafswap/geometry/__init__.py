"""Crops, the mesh, its UV map, warps and expressions.

Coordinates are in pixels, and the first pixel's centre is (0.5, 0.5). Left and right are the picture's.
"""
