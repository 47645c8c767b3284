"""Find the faces in a photo, with their landmarks, parts and occlusion."""
