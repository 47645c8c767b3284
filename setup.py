"""Copy into a built package the top-level files that `rafswap deploy`, `convert` and `train paper` read."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithTopLevel(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "rafswap", "top_level")
        shutil.copytree("hub_configs", folder / "hub_configs", dirs_exist_ok=True)
        for name in ("app.py", "packages.txt", "requirements.txt"):
            shutil.copyfile(name, folder / name)


setup(cmdclass={"build_py": BuildWithTopLevel})
