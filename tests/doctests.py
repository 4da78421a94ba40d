"""Runs the examples of the manual and of the docstrings."""

import doctest


class Runner(doctest.DocTestRunner):
    def report_unexpected_exception(self, out, test, example, exc_info):
        # A missing package is not the example's fault, and pytest should see it as it sees any other test's.
        if isinstance(exc_info[1], ModuleNotFoundError):
            raise exc_info[1]
        super().report_unexpected_exception(out, test, example, exc_info)


def check_examples(text, names, path, line):
    """Gives the names as the examples leave them. `line` is the number of lines before the text."""
    test, report = doctest.DocTestParser().get_doctest(text, names, path.name, str(path), line), []
    outcome = Runner(optionflags=doctest.ELLIPSIS, verbose=False).run(test, out=report.append, clear_globs=False)
    assert outcome.attempted
    assert not report, "".join(report)
    return test.globs
