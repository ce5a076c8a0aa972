import pytest

mlflow = pytest.importorskip("mlflow")


def test_rounds_reach_an_open_run_and_open_none(train_here, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    train_here(corpus, tmp_path / "untracked")
    assert not mlflow.active_run()
    with mlflow.start_run() as run:
        rounds = train_here(corpus, tmp_path / "tracked").rounds
    for name in ("training_loss", "seconds"):
        history = mlflow.MlflowClient().get_metric_history(run.info.run_id, f"sisg.{name}")
        assert [(m.step, m.value) for m in history] == [(1, rounds[0][name]), (2, rounds[1][name])]
