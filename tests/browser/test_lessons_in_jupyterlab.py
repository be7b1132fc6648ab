"""Use the lessons in JupyterLab as a reader does, and check what appears."""

import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from playwright.sync_api import expect

from tools.browser import PATIENCE_SECONDS

SHAPES_LESSON = "01_action_reset_mismatch.ipynb"
DELAY_LESSON = "06_action_stack.ipynb"
RECORD_CURVE_ALTS = """panel => {
    window.curveAlts = new Set();
    new MutationObserver(() => {
        const plot = panel.querySelector('img[alt^="Learning curves"]');
        if (plot) window.curveAlts.add(plot.alt);
    }).observe(panel, {childList: true, subtree: true});
}"""


def find_cell(lab, text):
    return next(index for index, source in enumerate(lab.sources()) if text in source)


def run_cells_before(lab, pattern):
    for index, source in enumerate(lab.sources()):
        if re.search(pattern, source):
            break
        if source:
            outputs = lab.run(index)
            errors = outputs.locator("[data-mime-type='application/vnd.jupyter.stderr']")
            assert errors.all_inner_texts() == []


def slide(widget, label, key, presses=1):
    handle = widget.locator(".widget-slider", has_text=label).get_by_role("slider")
    for _ in range(presses):
        handle.press(key)


@pytest.fixture(scope="module")
def shapes_lesson_has_run(lab):
    lab.open(SHAPES_LESSON)
    run_cells_before(lab, r"kit\.(compare|train)\(")


@pytest.fixture
def lesson(lab, shapes_lesson_has_run):
    lab.open(SHAPES_LESSON)
    return lab


@pytest.fixture
def explorer(lesson):
    """Freshly made: one agent, four motors, no remedy."""
    outputs = lesson.run(find_cell(lesson, "explore("))
    expect(outputs).to_contain_text("Crashes")
    return outputs


def test_kit_lab_opens_on_the_first_lesson(lab):
    assert lab.first_path == "00_start_here.ipynb"


def test_the_server_listens_on_loopback_only_and_wants_its_token(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    with pytest.raises(HTTPError, match="403"):
        build_opener(ProxyHandler({})).open(f"{server.url}api/contents")


def test_saved_outputs_look_right_before_anything_runs(lab):
    lab.open("02_encoder_matmul.ipynb")
    failure = lab.cell(find_cell(lab, "expect_failure(")).locator(".jp-RenderedHTML").first
    expect(failure).to_contain_text("Failed, as expected")
    expect(failure).to_have_class(re.compile("jp-mod-trusted"))
    stand_in = lab.cell(find_cell(lab, "explore(")).locator(".jp-OutputArea img")
    expect(stand_in).to_have_attribute("alt", re.compile("crashes"))


def test_the_lesson_shows_its_error_and_a_picture(lesson):
    failure = lesson.cell(find_cell(lesson, "expect_failure(")).locator(".jp-OutputArea")
    expect(failure).to_contain_text("value array of shape (1,1,5) could not be broadcast")
    picture = lesson.cell(find_cell(lesson, "draw_grids(")).locator(".jp-OutputArea img")
    expect(picture).to_have_attribute("alt", re.compile("blank action"))
    assert picture.evaluate("image => image.naturalWidth") > 300


def test_sliders_rerun_the_experiment(explorer):
    slide(explorer, "agents", "ArrowRight")
    expect(explorer).to_contain_text("The slot is 8 wide, and the blank 6.")
    slide(explorer, "motors", "ArrowLeft", presses=2)
    expect(explorer).to_contain_text("The slot is 4 wide, and the blank 4.")
    expect(explorer).to_contain_text("Works")


def test_buttons_show_all_three_outcomes(explorer):
    for remedy, outcome in [
        ("relabel", "Silently wrong"),
        ("FlattenAction", "Works"),
        ("none", "Crashes"),
    ]:
        explorer.get_by_role("button", name=remedy, exact=True).click()
        expect(explorer).to_contain_text(outcome)


def test_a_prediction_is_asked_for_and_judged(explorer):
    explorer.get_by_role("checkbox").check()
    expect(explorer).to_contain_text("What will happen")
    expect(explorer).not_to_contain_text("Crashes")
    explorer.get_by_role("button", name="works", exact=True).click()
    expect(explorer).to_contain_text("Crashes (you said: works)")


def test_the_map_unfolds(explorer):
    expect(explorer.locator("img")).to_be_hidden()
    explorer.get_by_text("Map of every setting").click()
    expect(explorer.locator("img")).to_be_visible()


def test_an_exercise_goes_from_stub_to_hint_to_correct(lesson):
    index = find_cell(lesson, "check(action_width)")
    stub = lesson.sources()[index]
    expect(lesson.run(index)).to_contain_text("Your turn")

    lesson.edit(index, stub.replace("raise NotImplementedError", "return sum(space.shape)"))
    expect(lesson.run(index)).to_contain_text("Not yet")

    solution = lesson.cell(index + 1).locator("details pre")
    expect(solution).to_be_hidden()
    lesson.cell(index + 1).locator("summary").click()
    expect(solution).to_be_visible()
    lesson.edit(index, f"{solution.inner_text()}\ncheck(action_width)")
    expect(lesson.run(index)).to_contain_text("Correct")


def test_the_train_button_grows_a_curve_and_plays_both_agents(lab):
    lab.open(DELAY_LESSON)
    lab.choose_quick_mode()
    run_cells_before(lab, r"train_button\(")
    panel = lab.run(find_cell(lab, "train_button("))
    curves = panel.get_by_alt_text(re.compile("^Learning curves"))
    animation = panel.get_by_alt_text(re.compile("^An animation of carts"))
    opening_animation = animation.get_attribute("src")
    expect(curves).to_have_count(0)

    slide(panel, "delay", "ArrowLeft", presses=2)
    slide(panel, "stack size", "ArrowLeft", presses=2)
    slide(panel, "steps", "Home")
    expect(panel.locator(".widget-slider", has_text="steps")).to_contain_text("10,000")
    panel.evaluate(RECORD_CURVE_ALTS)
    panel.get_by_role("button", name="Train").click()

    expect(panel).to_contain_text("Finished", timeout=PATIENCE_SECONDS * 1000)
    expect(curves).to_have_attribute("alt", re.compile(r"to step 10,\d+, .* to step 10,\d+"))
    assert len(lab.page.evaluate("[...window.curveAlts]")) > 1, "the curve was drawn only once"
    assert animation.get_attribute("src") != opening_animation
    expect(panel.get_by_role("button", name="Train")).to_be_enabled()


def test_the_page_asks_nothing_of_the_internet(lesson):
    assert lesson.outside_requests == []
