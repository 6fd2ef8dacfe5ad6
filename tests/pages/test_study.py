import json

import pytest
import torch
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from oneview.lightning_modules.visual_dynamics.study import Trial, write_study
from oneview.media.drawing import as_pictures

BLOCK_STORAGE = """
for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, {get() { throw new DOMException("blocked", "SecurityError"); }});
}"""


@pytest.fixture
def study(tmp_path):
    """Three trials. Its names are new in each test, and so is its storage."""
    write_study(
        tmp_path / "study.html", [Trial(f"{tmp_path}/{n}", *as_pictures(torch.rand(3, 3, 8, 8))) for n in range(3)]
    )
    return tmp_path / "study.html"


def text(page, name):
    return page.find_element("id", name).get_property("textContent")


def watch(page):
    """Wait until the trial has been seen, and return the left button."""
    button = page.find_element("id", "left")
    WebDriverWait(page, 10, 0.05).until(lambda _: button.get_attribute("aria-disabled") == "false")
    return button


def test_a_double_click_a_held_key_and_alt_left_answer_no_unseen_trial(visit, study):
    page = visit(study, width=400)
    ActionChains(page, duration=0).double_click(watch(page)).perform()
    assert text(page, "status").startswith("Trial 2 of 3")

    watch(page)
    held = {"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "autoRepeat": True}
    page.execute_cdp_cmd("Input.dispatchKeyEvent", held)
    page.execute_script("dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft', altKey: true}))")
    assert text(page, "status").startswith("Trial 2 of 3")
    ActionChains(page).send_keys(Keys.ARROW_LEFT).perform()
    assert text(page, "status").startswith("Trial 3 of 3")


def test_two_tabs_keep_each_others_answers_and_pool_them(visit, study, tmp_path):
    page = visit(study)
    first_tab = page.current_window_handle
    visit(study)
    watch(page).click()
    page.switch_to.window(first_tab)
    for _ in range(3):
        watch(page).click()
    page.refresh()
    assert text(page, "status").endswith("of 3 trials.") and page.find_element("id", "pooled").is_displayed()

    page.execute_cdp_cmd("Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.find_element("id", "save").click()
    WebDriverWait(page, 10, 0.05).until(lambda _: (tmp_path / "answers.json").exists())
    viewers = json.loads((tmp_path / "answers.json").read_text())["viewers"]
    assert [len(answers) for answers in viewers] == [3, 1]
    fooled = sum(answer["real_side"] == "right" for answers in viewers for answer in answers)
    assert f"2 viewers took the synthetic motion for real in {fooled} of 4 trials" in text(page, "pooled")


def test_an_unfinished_sitting_ends_only_after_a_question(visit, study):
    page = visit(study)
    watch(page).click()
    for answer, status in (("dismiss", "Trial 2"), ("accept", "Trial 1")):
        page.find_element("id", "next").click()
        getattr(page.switch_to.alert, answer)()
        assert text(page, "status").startswith(status)
    assert "of 1 trials" in text(page, "pooled")


def test_without_storage_it_works_and_says_so(visit, study):
    page = visit(study, first_run=BLOCK_STORAGE)
    watch(page).click()
    assert text(page, "status").startswith("Trial 2 of 3") and page.find_element("id", "unsaved").is_displayed()
