import pyarrow.dataset
import pyarrow.fs
import pytest

import sisg_spark
from tests.support.commands import finish
from tests.support.servers import Standalone, s3_server

pytestmark = pytest.mark.slow
KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


@pytest.fixture(scope="module")
def endpoint():
    with s3_server("bucket") as url:
        yield url


def test_input_work_and_output_on_s3(job, endpoint, tmp_path, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    s3 = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region="eu-west-1")
    with s3.open_output_stream("bucket/text/corpus.txt") as file:
        file.write(job.corpus.read_bytes())
    places = {"input": "s3a://bucket/text/*.txt", "work_dir": "s3://bucket/scratch"}

    with Standalone(tmp_path, cores=1) as cluster:  # whose workers know the keys, but no endpoint
        conf = [f"spark.hadoop.fs.s3a.endpoint={endpoint}"]
        conf += ["spark.hadoop.fs.s3a.endpoint.region=eu-west-1"]
        first = job.start(
            cluster.url, "s3a://bucket/model", conf=conf, max_vocab=9, workers=1, **places
        )
        code, out, _ = finish(first)
        assert code == 0, out
        flags = ["--overwrite", f"--s3-endpoint={endpoint}", "--s3-region=eu-west-1"]
        code, out, _ = finish(job.start(cluster.url, "s3://bucket/model", *flags, **places))
        assert code == 0, out

    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    model = sisg_spark.load("s3a://bucket/model")
    assert model.version == job.version
    words = pyarrow.dataset.dataset("bucket/model/words", filesystem=s3).to_table()
    assert words["word"].to_pylist() == model.words
    top = s3.get_file_info(pyarrow.fs.FileSelector("bucket"))
    assert sorted(entry.base_name for entry in top) == ["model", "text"]
