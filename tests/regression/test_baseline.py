import numpy as np
import pytest

from kit.regression.baseline import find_changes
from kit.regression.summary import Failure, Result, Summary, read_summary
from kit.regression.text_report import tally, to_markdown
from tests.regression.notebook_factory import comparison_record


def run_with(*finals, parameters=None, **record):
    curves = [comparison_record(final, **record) for final in finals]
    return Summary([Result("a", "a.ipynb", parameters or {}, "passed", curves=curves)])


@pytest.mark.parametrize(
    ("shift", "verdict"),
    [(-21, "dropped"), (-19, "within the spread"), (19, "within the spread"), (21, "rose")],
)
def test_only_a_drop_beyond_the_spread_is_flagged(shift, verdict):
    before = [90, 100, 110]  # a standard deviation of 10
    current = run_with([value + shift for value in before])
    current.changes = find_changes(run_with(before), current)
    (change,) = current.changes
    assert (change.before, change.after, change.spread) == pytest.approx((100, 100 + shift, 20))
    assert change.verdict == verdict
    assert current.ok == (verdict != "dropped")


def test_seed_noise_alone_is_seldom_flagged():
    pairs = np.random.default_rng(0).normal(100, 10, (2000, 2, 5)).tolist()
    verdicts = [find_changes(run_with(a), run_with(b))[0].verdict for a, b in pairs]
    assert 0 < verdicts.count("dropped") / len(pairs) < 0.02


def test_rounding_is_no_drop_when_all_seeds_agree():
    (change,) = find_changes(run_with([0.1 + 0.2] * 2), run_with([0.3] * 2))
    assert change.verdict == "within the spread"


@pytest.mark.parametrize(
    ("current", "reason"),
    [
        (run_with([1, 2], parameters={"quick": True}), "other parameters"),
        (run_with([1, 2], steps=10), "or steps"),
        (run_with([1, 2], title="New"), "not in the earlier run"),
        (run_with([1, None]), "too few seeds"),
    ],
)
def test_unlike_runs_are_not_compared(current, reason):
    current.changes = find_changes(run_with([500, 501]), current)
    assert reason in current.changes[0].verdict
    assert "0 of 1 arms could be compared" in tally(current)


def test_plots_with_one_title_are_matched_in_order_and_across_devices():
    current = run_with([1, 2], [1, 2], parameters={"device": "cuda"})
    changes = find_changes(run_with([1, 2], [500, 501]), current)
    assert [change.verdict for change in changes] == ["within the spread", "dropped"]


def test_a_summary_survives_its_file(tmp_path):
    summary = run_with([1.0, 2.0, None], parameters={"quick": True})
    summary.notebooks[0].failure = Failure("error", "ValueError: é", 3)
    summary.changes = find_changes(summary, summary)
    (tmp_path / "summary.json").write_text(summary.to_json())
    assert read_summary(tmp_path) == summary


def test_markdown_keeps_a_message_as_text():
    summary = run_with()
    summary.notebooks[0].failure = Failure("error", "<img> | [a](b)\n# c", 3)
    assert r"- a\, cell 3\: \<img\> \| \[a\]\(b\) \# c" in to_markdown(summary).splitlines()
