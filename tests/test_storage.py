import os
from pathlib import Path

import numpy as np
import pytest

import vicinal
from vicinal import InputError, storage
from vicinal.files import check_outputs, replacing


@pytest.fixture
def saved(tmp_path):
    storage.write_model(tmp_path / "m", "toy", {"turned": np.arange(6.0).reshape(2, 3).T, "in": [{"a": np.int32(3)}]})
    return tmp_path / "m"


def test_nested_state_and_transposed_arrays_come_back(saved):
    kind, state = storage.read_model(saved)
    assert (kind, state["turned"].tolist(), state["in"]) == ("toy", [[0, 3], [1, 4], [2, 5]], [{"a": 3}])


def test_a_cut_or_changed_byte_anywhere_is_refused_or_harmless(saved):
    whole, refused = saved.read_bytes(), 0
    for position in range(len(whole)):
        for content in (whole[:position], whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]):
            saved.write_bytes(content)
            try:
                assert storage.read_model(saved)[1]["turned"].tolist() == [[0, 3], [1, 4], [2, 5]]
            except InputError:
                refused += 1
    assert refused >= 2 * len(whole) - 2


def test_a_newer_format_or_kind_says_to_upgrade(saved, monkeypatch):
    with pytest.raises(InputError, match="'toy'.*Upgrade"):
        vicinal.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        storage.write_model(saved, "toy", {})
    with pytest.raises(InputError, match="newer vicinal.*Upgrade"):
        vicinal.load(saved)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")

    def fail():
        with replacing(tmp_path / "out") as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["in.csv"], "also an input"),
        (["a", "a"], "another output"),
        (["no/a"], "does not exist"),
        (["."], "is a folder"),
    ],
)
def test_outputs_that_would_lose_something_are_refused(tmp_path, outputs, message):
    with pytest.raises(InputError, match=message):
        check_outputs([tmp_path / name for name in outputs], [tmp_path / "in.csv"])


@pytest.mark.parametrize("url", ["postgresql://me:secret@host/db", Path("postgresql://me:secret@host/db")])
def test_a_url_in_place_of_a_file_is_refused_without_its_password(url):
    for use in (vicinal.load, lambda name: check_outputs([name]), lambda name: check_outputs([], [name])):
        with pytest.raises(InputError, match=r"URL postgresql://\.\.\. Check the order") as refusal:
            use(url)
        assert "secret" not in str(refusal.value)


def test_a_file_in_the_home_folder_is_replaced_and_stays_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "model").touch(0o600)
    check_outputs(["~/model"])
    storage.write_model("~/model", "kind", {"a": 1})
    assert storage.read_model("~/model") == ("kind", {"a": 1})
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


def test_another_name_of_an_input_is_refused_but_the_null_device_may_repeat(tmp_path):
    (tmp_path / "nodes.csv").touch()
    (tmp_path / "same.csv").hardlink_to(tmp_path / "nodes.csv")
    with pytest.raises(InputError, match="also an input"):
        check_outputs([tmp_path / "same.csv"], [tmp_path / "nodes.csv"])
    check_outputs([os.devnull, os.devnull])
