from vicinal.experiments.runner import Settings, run_experiment


def test_latching(tmp_path):
    *checks, forgetful = run_experiment("latching", Settings(folder=tmp_path))
    assert [row.accuracy for row in checks] == [1] * 10
    assert 0.4 < forgetful.accuracy < 0.6
    assert (tmp_path / "latching.png").read_bytes().startswith(b"\x89PNG")


def test_collisions(tmp_path):
    assert [row.accuracy for row in run_experiment("collisions", Settings(folder=tmp_path))] == [1] * 5
    assert (tmp_path / "collisions.png").read_bytes().startswith(b"\x89PNG")
