"""The built site shows every public name and no other, and every environment."""

import dataclasses
import html
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jaxenvs
from jaxenvs.metaworld import MetaWorldParams, MetaWorldState

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[1]
SUBMODULES = """
adapters compat compat.metaworld demonstrations fetch fetch.questions goright host household
metaworld metaworld.motions metaworld.parts metaworld.rewards physics render robot train wrappers
"""
MODULES = ["jaxenvs", "envs_thor_bridge", *(f"jaxenvs.{name}" for name in SUBMODULES.split())]
# Public, but kept out of `__all__` so that `import *` works without their extras.
UNLISTED = {"jaxenvs.adapters": ["BraxEnv", "SB3VecEnv", "TorchVectorEnv"]}
# Submodules that mirror another package's, with names that are made at import. The manual has them.
MIRRORS = {"jaxenvs.compat.metaworld": {"env_dict", "envs", "evaluation", "policies"}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocs")
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--no-strict", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return folder


def headings(site, module):
    """The names that have a heading in a module's page, such as `MetaWorld.step`."""
    page = (site / "API" / f"{module}.html").read_text(encoding="utf-8")
    return set(re.findall(rf'<h\d id="{re.escape(module)}\.([\w.]+)"', page))


def test_each_public_module_has_a_page(site):
    assert {page.stem for page in (site / "API").iterdir()} == set(MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_a_page_shows_exactly_the_public_names(site, module):
    public = [*importlib.import_module(module).__all__, *UNLISTED.get(module, [])]
    without_own_page = {name for name in public if f"{module}.{name}" not in MODULES}
    without_own_page -= MIRRORS.get(module, set())
    shown = headings(site, module)
    assert {name for name in shown if "." not in name} == without_own_page
    assert [name for name in shown if re.search(r"\._(?!_)", name)] == []


@pytest.mark.parametrize(
    ("module", "robot"), [("jaxenvs.metaworld", "MetaWorld"), ("jaxenvs.fetch", "Rearrangement")]
)
def test_inherited_methods_are_shown(site, module, robot):
    methods = ("reset", "reset_to", "step", "render")
    assert {f"{robot}.{method}" for method in methods} <= headings(site, module)


def test_the_readme_is_the_home_page_and_its_links_work(site):
    page = (site / "index.html").read_text(encoding="utf-8")
    targets = set(re.findall(r'(?:href|src)="([^":#]+)[#"]', page))
    assert {"environments/metaworld.html", "../notebooks"} <= targets
    for target in targets:
        folder = ROOT if target.startswith("../") else site
        assert (folder / target.removeprefix("../")).exists(), target


@pytest.mark.parametrize("cls", [MetaWorldParams, MetaWorldState])
def test_inherited_fields_are_listed(site, cls):
    page = (site / "fields.html").read_text(encoding="utf-8")
    section = page.split(f'<h2 id="{cls.__name__.lower()}"')[1].split("<h2")[0]
    listed = re.findall(r"<tr>\s*<td><code>(\w+)", section)
    assert listed == [field.name for field in dataclasses.fields(cls)]


def test_the_gallery_has_every_id(site):
    pages = (site / "environments" / "gallery").iterdir()
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    families = re.compile(r"Fetch.*-v\d|GoRight\d*-v0|Household/.*-v0|MetaWorld/.*-v3")
    assert [x for x in jaxenvs.ids() if families.fullmatch(x) and x not in text] == []


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("push-v3", "distance(w.obj, w.goal) <= 0.05"),
        ("reach-wall-v3", "distance(w.tcp, w.goal) <= 0.05"),
        ("disassemble-v3", "w.obj[2] > w.goal[2]"),
    ],
)
def test_a_tasks_page_has_its_success_test(site, task, shown):
    page = (site / "environments" / "gallery" / f"{task}.html").read_text(encoding="utf-8")
    assert shown in html.unescape(re.sub(r"<[^>]*>", "", page))


def test_the_site_loads_nothing_from_the_network(site):
    for page in site.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.search(r'<(script|link|img)[^>]*(src|href)="(https?:)?//', text), page
