"""The pages of `oneview predict` and `oneview compare`."""

import io
import json
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
import torch
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from oneview.config import load_config
from oneview.lightning_modules.writer import PredictOptions
from oneview.reports.comparison import Comparison
from oneview.reports.page import write_reports
from oneview.reports.results import find_runs
from oneview.runs import predict
from oneview.runs.checkpoints import build_module, save_weights

NO_WEBGL = "HTMLCanvasElement.prototype.getContext = () => null"


@pytest.fixture(scope="module")
def results(chromium, tiny, masks, tmp_path_factory):
    """The page of each paper's untrained model, and one of photos with no detections."""
    folder = tmp_path_factory.mktemp("pages")
    first, second, third = sorted((masks / "train/image").iterdir())[:3]
    photos = [folder / "a_im1.png", folder / "b #1.png"]
    for source, target in ((first, photos[0]), (second, photos[1]), (third, folder / "a_im2.png")):
        target.write_bytes(source.read_bytes())
    meshes = ["meshrcnn_pix3d", [*tiny, "model.detector.detections=2"]]
    for name, (experiment, settings), options in (
        ("surfaces", ["unsup3d_demo", []], PredictOptions(animations=1)),
        ("motion", ["dynamics_demo", ["data.size=32", "data.generate.held_out=2"]], PredictOptions()),
        ("meshes", meshes, PredictOptions(min_score=0, animations=1)),
        ("nothing", meshes, PredictOptions(min_score=1)),
    ):
        torch.manual_seed(0)
        save_weights(build_module(load_config(experiment, settings)), folder / f"runs/{name}")
        predict(folder / f"runs/{name}", photos, folder / name, options)
    return folder


def drawn(page):
    """Return the viewer's pixels, once it shows something."""
    canvas = page.find_element("css selector", "#viewer canvas")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)

    def pixels(_):
        found = np.asarray(Image.open(io.BytesIO(canvas.screenshot_as_png)).convert("RGB"))[9:-9, 9:-9].astype(int)
        return [found] if np.ptp(found, (0, 1)).max() > 20 else None

    return WebDriverWait(page, 20, 0.1).until(pixels)[0]


@pytest.mark.parametrize("name", ["surfaces", "motion", "meshes", "nothing"])
def test_a_narrow_page_names_its_run_explains_its_panels_and_has_no_dead_link(visit, results, name):
    page = visit(results / name / "index.html", width=400)
    assert (
        f"from runs/{name}, a run" in page.find_element("tag name", "header").text
        and str(results) not in page.page_source
    )
    assert [title.text for title in page.find_elements("tag name", "h2")] == ["a_im1.png", "b #1.png"]
    captions, explained = (
        {found.text for found in page.find_elements("tag name", tag)} for tag in ("figcaption", "dt")
    )
    assert captions and captions <= explained
    addresses = page.execute_script(
        "return [...document.querySelectorAll('a, main img')].map(one => one.href ?? one.src)"
    )
    files = {(results / url2pathname(urlparse(address).path)) for address in addresses}
    assert all(file.is_file() for file in files)
    expected = {
        "surfaces": {"mesh.glb", "mesh.obj", "view.json"},
        "motion": {"study.html", "motion.png", "true_next_frame.png"},
        "meshes": {"photo.jpg", "object_2.obj", "scene.glb", "result.json"},
        "nothing": {"photo.jpg", "result.json"},
    }
    assert expected[name] <= {file.name for file in files}


def test_detections_are_listed_and_keep_their_colours_in_3d(visit, results):
    page = visit(results / "meshes/index.html")
    first, second = page.find_elements("tag name", "section")
    objects = json.loads((results / "meshes/a_im1/result.json").read_text())["objects"]
    assert [note.text for note in first.find_elements("tag name", "li")] == [
        f"■ {found['name']}: {found['label']}, score {found['score']:.2f}" for found in objects
    ]
    red, _, blue = drawn(page).transpose(2, 0, 1)
    assert (blue > red + 40).any() and (red > blue + 40).any()
    second.find_element("css selector", "[data-mesh]").click()
    assert second.find_elements("id", "viewer") and not first.find_elements("id", "viewer")


def test_a_photo_with_no_detections_says_so_and_shows_no_mesh(visit, results):
    page = visit(results / "nothing/index.html")
    assert page.find_element("class name", "notes").text == "No object was found with a score of 1 or more."
    assert not page.find_element("id", "viewer").is_displayed()


def test_the_viewer_turns_by_keyboard_and_has_three_looks(visit, results):
    page = visit(results / "surfaces/index.html")
    start = drawn(page)
    canvas = page.find_element("css selector", "#viewer canvas")
    canvas.send_keys(Keys.ARROW_RIGHT * 5)
    assert np.abs(drawn(page) - start).mean() > 1
    canvas.send_keys(Keys.HOME)
    looks = [drawn(page)]
    assert np.abs(looks[0] - start).mean() < 0.1
    for look in ("shape", "wireframe"):
        page.find_element("css selector", f"[value={look}]").click()
        looks.append(drawn(page))
    assert min(np.abs(looks[number] - looks[number - 1]).mean() for number in range(3)) > 1


def test_without_webgl_it_says_so(visit, results):
    assert "no WebGL" in visit(results / "meshes/index.html", first_run=NO_WEBGL).find_element("id", "viewer").text


def test_pictures_enlarge_and_animations_pause(visit, results):
    page = visit(results / "motion/index.html")
    picture = page.find_element("css selector", "figure button")
    picture.send_keys(Keys.ENTER)
    assert page.find_element("css selector", "dialog img").size["height"] > 3 * picture.size["height"]
    ActionChains(page).send_keys(Keys.ESCAPE).perform()
    animation = page.find_element("css selector", 'main img[src$=".gif"]')
    for is_playing in (False, True):
        page.find_element("id", "pause").click()
        assert animation.is_displayed() == is_playing
        assert bool(page.find_elements("css selector", "figure canvas")) != is_playing


def test_a_comparisons_curves_have_a_legend_and_values(visit, tmp_path):
    for name, loss in (("full", 0.25), ("a_variant_with_a_long_name" * 2, 0.75)):
        (folder := tmp_path / name).mkdir()
        files = {"config.yaml": {"variant": name}, "run.json": {"headline_scores": ["chamfer"]}}
        for file, content in (files | {"scores.json": {"chamfer": loss}}).items():
            (folder / file).write_text(json.dumps(content))
        (folder / "metrics.csv").write_text(f"step,train/loss\n0,1\n10,{loss}\n")
    write_reports(Comparison(find_runs([tmp_path])), tmp_path / "out")
    page = visit(tmp_path / "out/report.html", width=400)
    assert [best.get_property("textContent") for best in page.find_elements("tag name", "b")] == ["0.250"]
    assert "full" in page.find_element("class name", "legend").text
    point = page.find_elements("css selector", ".point circle")[-1]
    ActionChains(page, duration=0).scroll_to_element(point).move_to_element(point).perform()
    readings = [reading.text for reading in page.find_elements("css selector", ".point text") if reading.is_displayed()]
    assert readings == ["full: 0.25 at step 10"]
