"""Progress, where standard error is a file."""

from bayes_sd.cli.console import _Log


def test_steps_that_repeat_are_logged_once(capsys):
    log = _Log()
    for label in ("Finding", "Solving") * 12:
        for done in range(3):
            log(label, done, 2)
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Finding: 0%", "Finding: 100%", "Solving: 0%", "Solving: 100%"]
