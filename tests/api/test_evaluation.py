import json
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

import ddray
from ddray.demo import write_demo_dataset, write_recording
from ddray.evaluation.study import Study
from ddray.models.experiment import EXPERIMENTS
from ddray.models.svm import KeyframeSvm
from ddray.store.files import read_arrays
from tests.manifests import rows_of, write_manifest

DEMO = ["adf-key-lstm", "adf-key-svm", "phog-rf"]


def accuracies(run):
    rows = run.predictions.to_pylist()
    return {
        name: np.mean([row["predicted"] == row["action"] for row in rows if row["experiment"] == name])
        for name in run.info.experiments
    }


def test_every_clip_is_predicted_once_and_the_number_of_workers_changes_nothing(cluster, drawn_clips, tmp_path):
    two = ddray.evaluate(drawn_clips, experiments=DEMO, quick=True, workers=2)
    one = ddray.evaluate(drawn_clips, experiments=DEMO, quick=True, workers=1, store=tmp_path)
    assert one.predictions.equals(two.predictions)
    assert len(two.predictions) == 3 * 12 == len(two.predictions.group_by(["experiment", "clip"]).aggregate([]))
    assert min(accuracies(two).values()) > 0.6
    assert two.info.synthetic
    assert ddray.open_run(two.path).predictions.equals(two.predictions)


def test_no_test_performer_reaches_a_fit_or_a_choice(without_ray, drawn_clips, tmp_path, monkeypatch):
    """Watches what each model is really given, with the fits run in this process."""
    seen = {}
    real_fit = KeyframeSvm.fit

    def run_here(study, stages, splits):
        for stage, fit in ((stage, fit) for stage, fits in stages for fit in fits):

            def watched_fit(model, clips, labels, performers, stage=stage, fit=fit):
                everything = study.data.clips.load(model.descriptors)
                owners = {
                    id(clip): performer for clip, performer in zip(everything, study.data.performers, strict=True)
                }
                tested = {study.data.performers[index] for index in fit.split.test}
                seen.setdefault(stage, []).append(({owners[id(clip)] for clip in clips}, tested))
                real_fit(model, clips, labels, performers)

            monkeypatch.setattr(KeyframeSvm, "fit", watched_fit)
            study.data._run(fit)  # even if the store has it

    monkeypatch.setattr(Study, "run_fits", run_here)
    run = ddray.evaluate(drawn_clips, experiments="adf-key-svm", quick=True)
    outer = [set(performers) for performers in run.info.test_performers]
    assert [tested for _, tested in seen["Scoring"]] == outer
    assert all(not trained & tested for trained, tested in seen["Searching"] + seen["Scoring"])
    per_fold = len(seen["Searching"]) // len(outer)
    assert per_fold == 2 * 3
    for number, (trained, validated) in enumerate(seen["Searching"]):
        assert not (trained | validated) & outer[number // per_fold]


def test_other_videos_and_labels_for_a_test_performer_leave_that_folds_models_unchanged(
    without_ray, drawn_clips, tmp_path
):
    rows = rows_of(drawn_clips)
    changed = [row for row in rows if row["performer"] != "driver1"]
    for number, action in enumerate(["phone", "dashboard"]):
        write_recording(str(tmp_path / f"{number}.mp4"), 9, [(["eating", "makeup"][number], 2)])
        changed.append({"path": f"{number}.mp4", "performer": "driver1", "action": action})
    runs = [
        ddray.evaluate(dataset, experiments=DEMO, quick=True)
        for dataset in (drawn_clips, write_manifest(tmp_path / "changed.csv", changed))
    ]
    for fold, tested in enumerate(runs[0].info.test_performers):
        for name in DEMO:
            before, after = (read_arrays(f"{run.path}/models/{name}/fold-{fold}/arrays.npz") for run in runs)
            assert all(np.array_equal(before[key], after[key]) for key in before) == (tested == ["driver1"])


def test_shuffled_labels_score_near_chance(without_ray, tmp_path):
    write_demo_dataset(str(tmp_path), drivers=5)
    rows, generator = rows_of(tmp_path), np.random.default_rng(0)
    actions = np.concatenate([generator.permutation([row["action"] for row in rows[:8]]) for _ in range(5)])
    shuffled = [{**row, "action": action} for row, action in zip(rows, actions, strict=True)]
    run = ddray.evaluate(write_manifest(tmp_path / "shuffled.csv", shuffled), experiments=DEMO, quick=True)
    assert max(accuracies(run).values()) < 0.3  # Chance is 0.125, and guessing passes 0.3 once in a thousand runs.


def test_an_empty_seat_is_an_error_and_an_unreadable_clip_is_listed(without_ray, drawn_clips, tmp_path):
    write_recording(str(tmp_path / "empty.mp4"), 0, [(None, 2)])
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    extra = [{"path": name, "performer": "driver1", "action": "phone"} for name in ("empty.mp4", "bad.mp4")]
    manifest = write_manifest(tmp_path / "clips.csv", rows_of(drawn_clips) + extra)
    run = ddray.evaluate(manifest, experiments="adf-key-svm,phog-knn", quick=True)
    empty = {row["experiment"]: row["predicted"] for row in run.predictions.to_pylist() if row["clip"] == "empty.mp4"}
    assert empty["adf-key-svm"] == "no_driver" != empty["phog-knn"]
    assert [failure.input for failure in run.info.failures] == ["bad.mp4"]
    svm = ddray.summary(run).to_pylist()[0]
    assert svm["accuracy"] == pytest.approx(accuracies(run)["adf-key-svm"])
    assert svm["accuracy"] <= 12 / 13


def test_spans_of_recordings_in_the_data_sets_own_folds_with_the_random_protocols(without_ray, tmp_path):
    script = [("phone", 14), ("dashboard", 14), ("phone", 4)]
    rows = []
    for driver, fold in enumerate(["", "", "a", "b"]):
        write_recording(str(tmp_path / f"{driver}.mp4"), driver, script, fps=3)
        for start_s, action in [(0, "phone"), (14, "dashboard"), (20, "dashboard"), (28.5, "phone")]:
            span = {"start_s": start_s, "end_s": start_s + 3, "fold": fold}
            rows.append({"path": f"{driver}.mp4", "performer": f"p{driver}", "action": action, **span})
    manifest = write_manifest(tmp_path / "spans.csv", rows)
    run = ddray.evaluate(manifest, experiments="phog-knn", config={"evaluation": {"repeats": 2}})
    assert run.info.test_performers == [["p2"], ["p3"]]
    counts = {row["values"]: row["counts"] for row in run.predictions["protocol"].value_counts().to_pylist()}
    assert counts == {"performer": 8, "holdout": 2 * 4, "kfold": 2 * 16}


def test_a_failed_trial_fails_the_run(cluster, drawn_clips, tmp_path, monkeypatch):
    svm = EXPERIMENTS["adf-key-svm"]
    impossible = replace(svm, quick_grid=(svm.default, {**svm.default, "c": -1.0}))
    monkeypatch.setitem(EXPERIMENTS._items, svm.name, impossible)
    with pytest.raises(ddray.DdrayError, match=r"A fit of adf-key-svm \(.*c=-1.0"):
        ddray.evaluate(drawn_clips, tmp_path / "run", experiments="adf-key-svm", quick=True)
    assert not (tmp_path / "run" / "run.json").exists()


def test_a_different_run_is_replaced_only_when_asked(without_ray, drawn_clips, tmp_path):
    options = {"experiments": "adf-key-svm", "quick": True}
    ddray.evaluate(drawn_clips, tmp_path / "run", **options)
    ddray.evaluate(drawn_clips, tmp_path / "run", **options)
    rows = rows_of(drawn_clips)
    rows[0]["action"] = "phone"
    relabelled = write_manifest(tmp_path / "relabelled.csv", rows)
    with pytest.raises(ddray.InputError, match="--overwrite"):
        ddray.evaluate(relabelled, tmp_path / "run", **options)
    run = ddray.evaluate(relabelled, tmp_path / "run", overwrite=True, **options)
    assert run.predictions["action"].to_pylist().count("phone") == 5
    assert json.loads((tmp_path / "run" / "run.json").read_text())["dataset"] == str(relabelled)


def test_several_seeds_give_what_each_gives_alone_with_their_mean_and_spread(without_ray, drawn_clips):
    options = {"experiments": "adf-key-svm,phog-knn", "quick": True, "config": {"evaluation": {"outer_folds": 2}}}
    both, second = ddray.evaluate(drawn_clips, seeds=2, **options), ddray.evaluate(drawn_clips, seed=1, **options)
    own = both.predictions.filter(pc.field("repeat") == 1)
    assert own.drop_columns("repeat") == second.predictions.drop_columns("repeat")
    report = json.loads(ddray.render_report(both, "json"))
    for result in report["results"]:
        assert result["repeat_accuracies"][1] == accuracies(second)[result["experiment"]]
        assert result["accuracy"] == pytest.approx(np.mean(result["repeat_accuracies"]))
    first, other = sorted((result["accuracy"] for result in report["results"]), reverse=True)
    assert report["differences"][0]["difference"] == pytest.approx(first - other)
    assert (report["training"]["adf-key-svm"]["fits"], report["training"]["adf-key-svm"]["accuracy"]) == (4, 1)
    assert "Range over seeds" in ddray.render_report(both, "markdown")
