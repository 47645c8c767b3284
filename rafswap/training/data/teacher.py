"""Label pictures with MediaPipe's face mesh: `python teacher.py OUT.npy < paths.json`.

The last MediaPipe that holds this model pins NumPy below 2, so the file runs as a script in an
environment of its own and imports nothing from the project.
"""

import json
import sys

import numpy as np
from PIL import Image, ImageOps


def main() -> None:
    import mediapipe

    Image.init()
    paths = json.load(sys.stdin)
    formats = sorted(set(Image.OPEN) - {"EPS", "IPTC"})  # those would run Ghostscript
    meshes = np.full((len(paths), 478, 3), np.nan, np.float32)  # NaN where there is no face
    teacher = mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True)
    for index, path in enumerate(paths):
        print(f"\rLabelling {index + 1}/{len(paths)}", end="", file=sys.stderr)
        try:
            image = ImageOps.exif_transpose(Image.open(path, formats=formats)).convert("RGB")
        except (OSError, TypeError) as error:
            print(f"\nSkipped {path}: {error}", file=sys.stderr)
            continue
        if faces := teacher.process(np.asarray(image)).multi_face_landmarks:
            points = np.array([(point.x, point.y, point.z) for point in faces[0].landmark])
            meshes[index] = points * (image.width, image.height, image.width)
    print(file=sys.stderr)
    np.save(sys.argv[1], meshes)


if __name__ == "__main__":
    main()
