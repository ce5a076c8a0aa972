import pytest

import sisg_spark
from tests.support.commands import sisg


@pytest.fixture
def imported(tmp_path):
    """Import a file, which must give no warning, and return the model."""

    def imported(file):
        outcome = sisg("import", file, "--output", tmp_path / "model", "--overwrite")
        assert outcome.code == 0, outcome.err
        assert "warning" not in outcome.err.lower()
        return sisg_spark.load(tmp_path / "model")

    return imported


@pytest.fixture
def refusal(tmp_path):
    """Import a file, which must leave nothing behind, and return the error."""

    def refusal(file):
        code, _, err = sisg("import", file, "--output", tmp_path / "model")
        assert (code, list(tmp_path.glob("model*"))) == (2, [])
        assert str(file) in err
        return err

    return refusal
