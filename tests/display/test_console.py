import logging

from sisg_spark.display.console import console_log

log = logging.getLogger("sisg_spark.anything")


def test_the_log_is_shown_once_and_logging_is_left_as_it_was(capsys):
    with console_log(always=True), console_log():
        log.debug("only for a terminal")
        log.info("100% done")
        log.warning("careful")
    log.info("after")
    assert capsys.readouterr().err == "100% done\nWarning: careful\n"
    assert (log.parent.handlers, log.parent.level, log.parent.propagate) == ([], 0, True)


def test_a_program_that_logs_gets_the_records_instead(capsys, caplog):
    with caplog.at_level(logging.INFO), console_log():
        log.info("Plan")
    assert (caplog.messages, capsys.readouterr().err) == (["Plan"], "")


def test_a_program_may_silence_it(capsys, caplog):
    with caplog.at_level(logging.ERROR, "sisg_spark"), console_log():
        log.warning("careful")
    assert (caplog.messages, capsys.readouterr().err) == ([], "")
