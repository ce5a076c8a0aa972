import pytest

from tests.support.commands import sisg


@pytest.fixture(scope="session")
def generations(train, corpus, tmp_path_factory):
    """Four models of one corpus, oldest first."""
    paths = [tmp_path_factory.mktemp("generation") / "model" for _ in range(4)]
    for seed, path in enumerate(paths):
        train(corpus, path, seed=seed)
    return paths


@pytest.fixture
def root(generations, tmp_path):
    """A root to which the first two were published."""
    for path in generations[:2]:
        assert sisg("publish", path, "--to", tmp_path / "root").code == 0
    return tmp_path / "root"
