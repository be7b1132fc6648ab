import pkgutil
from importlib import import_module

import pytest

from kit.notebook import check, checks, require


def doubles(answer):
    require(answer(3) == 6, "Try <3> again.")


def stub(number):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (lambda number: 2 * number, "passed", "every case"),
        (lambda number: number**2, "failed", "Try &lt;3&gt; again."),
        (lambda number: number / 0, "failed", "ZeroDivisionError"),
        (stub, "unsolved", "Fill in stub"),
    ],
)
def test_gives_a_verdict_and_never_raises(answer, status, words):
    verdict = check(answer, doubles)
    assert verdict.status == status
    assert words in verdict._repr_html_()


def test_explains_a_wrong_call():
    with pytest.raises(LookupError, match="Keep the stub's name"):
        check(stub)
    with pytest.raises(TypeError, match="without calling it"):
        check(6)


def test_no_two_exercises_share_a_name():
    modules = pkgutil.iter_modules(checks.__path__, f"{checks.__name__}.")
    names = [n for m in modules for n in vars(import_module(m.name)) if n.startswith("check_")]
    assert names and len(names) == len(set(names))
