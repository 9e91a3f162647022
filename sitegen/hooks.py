"""Makes one site of the README, the manual, the gallery and the docstrings.

The pages link to each other by their places in the repository, so that they read well on its
host too. Here those links are translated to places in the site.
"""

import posixpath
import re
from functools import cache
from pathlib import Path
from typing import Any

import fields
import gallery
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

CHECKOUT = Path(__file__).resolve().parents[1]
# Pages at the top of the repository, and their names in the site.
TOP_PAGES = {path.name: path.name for path in CHECKOUT.glob("*.md")} | {"README.md": "index.md"}
API_INDEX, GALLERY_INDEX, FIELDS = "api.md", "environments/index.md", "fields.md"
MODULE_ROW = re.compile(r"^\| `([\w.]+)`", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\[([^][]*)\]\(([^():#\s]+)(#[^)]*)?\)")

MODULES = MODULE_ROW.findall((CHECKOUT / "docs" / API_INDEX).read_text(encoding="utf-8"))

families = cache(gallery.families)


def on_config(config: MkDocsConfig) -> None:
    """Add the generated pages to the navigation."""

    def section(title: str) -> list[Any]:
        return next(entry[title] for entry in config.nav or () if title in entry)

    section("API").extend([FIELDS, *(f"API/{module}.md" for module in MODULES)])
    for family, pages in families().items():
        links = [{page.name: f"environments/gallery/{page.name}.md"} for page in pages]
        section("Environments").append({f"{family} gallery": links})


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the top pages, the gallery, and a page for each module in the table of api.md."""
    for name, uri in TOP_PAGES.items():
        files.append(File.generated(config, uri, abs_src_path=str(CHECKOUT / name)))
    for pages in families().values():
        for name, text, _ in pages:
            files.append(File.generated(config, f"environments/gallery/{name}.md", content=text))
    files.append(File.generated(config, FIELDS, content=fields.page(MODULES)))
    for module in MODULES:
        content = f"---\ntitle: {module}\n---\n::: {module}\n"
        if (CHECKOUT / module.replace(".", "/") / "__init__.pyi").exists():
            # With no literal `__all__` to go by, dunder names would count as public.
            content += "    options: {filters: ['!^_']}\n"
        files.append(File.generated(config, f"API/{module}.md", content=content))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    uri = page.file.src_uri
    if uri == GALLERY_INDEX:
        markdown += gallery.index(families())
    source_folder = "" if uri in TOP_PAGES.values() else posixpath.dirname(f"docs/{uri}")

    def translate(link: re.Match[str]) -> str:
        text, target, anchor = link.groups("")
        path = posixpath.normpath(posixpath.join(source_folder, target))
        if not (CHECKOUT / path).exists():
            return link[0]  # MkDocs reports it.
        up = "../" * uri.count("/")
        if path in TOP_PAGES or path.startswith("docs/"):
            return f"[{text}]({up}{TOP_PAGES.get(path, path.removeprefix('docs/'))}{anchor})"
        # A notebook or a source file is not in the site, which lies beside it in the checkout.
        return f'<a href="{up}../{path}{anchor}">{text}</a>'

    markdown = RELATIVE_LINK.sub(translate, fields.with_tables(markdown))
    return MODULE_ROW.sub(r"| [`\1`](API/\1.md)", markdown) if uri == API_INDEX else markdown
