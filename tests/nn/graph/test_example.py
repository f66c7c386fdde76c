import runpy
from pathlib import Path


def test_links_locate_the_house(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "locate_object.py"))
    with_links, without = example["main"](tmp_path / "house.png", n_pictures=60)
    assert with_links > 0.95
    assert without < 0.8
