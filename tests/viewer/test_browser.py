"""`jaxenvs view` in a process of its own, and its page in Chromium."""

import io
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxenvs import demonstrations

CHROMIUM = shutil.which("chromium")
ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium"),
    pytest.mark.usefixtures("quick_compiles"),
]
WINDOW = {"width": 1000, "height": 500}  # WebGL in software is slow
PATIENCE_MS = 120_000


@contextmanager
def viewer(*arguments):
    pytest.importorskip("viser")
    command = [sys.executable, "-m", "jaxenvs.cli", "view", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.kill()


@contextmanager
def page_at(url):
    """Fails if the page raises, or asks any other server for anything."""
    flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, requests, errors = browser.new_page(viewport=WINDOW), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        see(page, "Who acts")
        page.add_style_tag(content=".mantine-Notifications-root {display: none}")
        yield page
        browser.close()
    assert errors == [] and all(x.startswith((url, "blob:", "data:")) for x in requests)


def see(page, text):
    page.get_by_text(text).first.wait_for()


def choose(page, label, option):
    page.get_by_label(label, exact=True).first.click()
    page.get_by_role("option", name=option, exact=True).click()


def find_in_scene(page, is_wanted):
    """The (x, y) of the pixels between the panels whose red, green and blue are as wanted."""
    clip = {"x": 305, "y": 0, "width": 315, "height": WINDOW["height"]}
    for _ in range(30):
        picture = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB"), int)
        if len(found := np.argwhere(is_wanted(*picture.transpose(2, 0, 1)))) > 20:
            return found[:, ::-1] + np.array([clip["x"], 0])
        page.wait_for_timeout(500)
    raise AssertionError("The scene does not show it.")


def test_a_users_task_is_played_driven_by_hand_and_recorded(tmp_path):
    from tests.viewer.own_task import INSTRUCTION, Gem

    out, env_id = tmp_path / "gem.npz", f"tests.viewer.own_task:MetaWorld/{Gem.name}"
    with viewer(env_id, "--backend", "native", "--out", out) as (process, url):
        with page_at(url) as page:
            see(page, INSTRUCTION)
            see(page, f"MetaWorld/{Gem.name}")
            find_in_scene(page, lambda r, g, b: (r > 150) & (g < 40) & (b > 150))  # the mesh

            # The handle's arrow that points up is blue.
            arrow = find_in_scene(page, lambda r, g, b: (r < 70) & (abs(g - 140) < 20) & (b > 210))
            x, y = arrow[arrow[:, 1].argmin()].tolist()
            page.mouse.move(x, y + 6)
            page.mouse.down()
            page.mouse.move(x, y - 24, steps=2)
            page.mouse.up()
            see(page, re.compile(r"Step (1[2-9]|[2-9]\d) of 500"))
            page.keyboard.press("Enter")
            see(page, "Kept 1, saved 1")

            choose(page, "Who acts", "Random actions")
            see(page, "Random actions: playing")
            see(page, re.compile(r"Step [1-9]\d+ of 500"))
            page.keyboard.press("Space")
            see(page, "Random actions: paused")
            assert page.get_by_role("button", name="Keep").is_disabled()
            page.get_by_role("button", name="Reset").click()
            see(page, "Step 0 of 500")
            page.keyboard.press("n")
            see(page, "Step 1 of 500")

            choose(page, "Who acts", "By hand")
            see(page, "The gripper is open")
            for key in "uuuuug":
                page.keyboard.press(key)
            see(page, "The gripper is closed")
            see(page, re.compile(r"Step (2[4-9]|[3-9]\d) of 500"))
            page.get_by_role("button", name="Keep").click()
            see(page, "Kept 2")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[0] == f"Wrote 2 episodes to {out}.\n"
        assert process.returncode == 0

    demos = demonstrations.load(out)
    assert demos.instructions == [INSTRUCTION] * 2 and list(tmp_path.iterdir()) == [out]
    ends = demos.observations[[0, 1], demos.lengths]
    dragged, pressed = ends[:, :4] - demos.observations[:, 0, :4]
    assert dragged[2] > 0.02 and np.abs(dragged[:2]).max() < 0.02
    np.testing.assert_allclose(pressed[:3], [0, 0, -0.05], atol=0.015)
    assert pressed[3] < -0.1 and (demos.actions[0, : demos.lengths[0], 3] == -1).all()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=str)
def test_no_way_of_stopping_loses_a_kept_episode(tmp_path, stop):
    with viewer("GoRight-v0", "--out", tmp_path / "a.npz") as (process, url):
        with page_at(url) as page:
            find_in_scene(page, lambda r, g, b: abs(r - 33) + abs(g - 102) + abs(b - 172) < 30)
            for key in ("l", "l", "j", "Enter"):
                page.keyboard.press(key)
            see(page, "Kept 1, saved 1" if stop == signal.SIGKILL else "Kept 1")
            process.send_signal(stop)
        assert process.wait(120) == (-stop if stop == signal.SIGKILL else 0)
    demos = demonstrations.load(tmp_path / "a.npz")
    assert demos.lengths.tolist() == [3] and demos.actions[0, :3].tolist() == [1, 1, 0]
