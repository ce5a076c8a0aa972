from sisg_spark.cli.fasttext_flags import SPELLINGS, translate
from sisg_spark.cli.train import JOB_RULES
from sisg_spark.settings import RULES, flag
from tests.support.commands import sisg


def test_a_fasttext_command_line_is_understood():
    theirs = "cbow -input a -minCount 2 -ws 3 -t 1e-5 -thread 4 -loss ns -verbose 0 --overwrite"
    ours = "--algorithm cbow --input a --min-count 2 --window 3 --frequent-threshold 1e-5"
    assert translate(theirs.split()) == [*ours.split(), "--threads", "4", "--overwrite"]
    assert set(SPELLINGS.values()) <= set(map(flag, JOB_RULES | RULES))


def test_values_are_checked_and_what_we_lack_is_refused():
    assert "--epochs must be" in sisg("train", "-epoch", "0").err
    assert "-loss hs is not supported" in sisg("train", "-loss", "hs").err
