import pytest
from PIL import Image


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder := tmp_path_factory.mktemp("gradio")))
        yield folder


@pytest.fixture(scope="module")
def demo(model, transfer, fsgan, cache):
    from rafswap.demo import build, launch  # the quick tests go without Gradio

    demo = build(model, transfer, other=fsgan)
    launch(demo, block=False)
    yield demo
    demo.close()
    demo.storage.close()


@pytest.fixture
def mine(target, tmp_path):
    """A photo that is not one of the examples."""
    Image.open(target).save(tmp_path / "mine.png")
    return tmp_path / "mine.png"


@pytest.fixture(scope="session")
def same(change, is_rounding):
    def same(path, expected):
        """Above the label, and but for rounding."""
        changes = change(Image.open(path), expected.image)[: round(0.85 * expected.image.height)]
        return changes.max() <= 1 or is_rounding(changes)

    return same
