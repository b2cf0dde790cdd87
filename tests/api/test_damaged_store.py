import logging

import pytest

import ddray


@pytest.mark.slow
def test_damaged_files_of_every_kind_are_computed_again(cluster, drawn_clips, tmp_path, caplog):
    options = {"experiments": "phog-knn", "quick": True, "store": tmp_path / "store"}
    whole = ddray.evaluate(drawn_clips, **options)
    for kind in ("index", "motion", "clips", "fits"):
        for number, path in enumerate(sorted((tmp_path / "store" / kind).rglob("*.*"))):
            content = path.read_bytes()
            path.write_bytes([content[: len(content) // 2], bytes(len(content)), b""][number % 3])
    with caplog.at_level(logging.WARNING, "ddray"):
        assert ddray.evaluate(drawn_clips, **options).predictions == whole.predictions
    assert "Computing again what the store lost" in caplog.text
