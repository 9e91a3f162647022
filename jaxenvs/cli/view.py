"""`jaxenvs view`."""

import signal
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.cli.collect import Cameras, Side, States, parse_cameras
from jaxenvs.cli.options import Backend, Imports, Options, Seed, import_modules, parse_pairs
from jaxenvs.core.checks import import_extra
from jaxenvs.core.machine.signals import handling
from jaxenvs.core.registry import ids, module_of, without_module

_STOPS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]


def view(
    target: Annotated[
        str, typer.Argument(metavar="ID|DIR", help="An id, or the folder of a training run.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="expert|random|hand|mt50|DIR|MODULE:CALLABLE",
            help="Who acts at first, in an id. Default: the expert, or with --out your hand.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Play by hand, and save the episodes that you keep here.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="npz|minari|lerobot", help="Of --out. Default: npz.")
    ] = None,
    cameras: Cameras = None,
    width: Side = None,
    height: Side = None,
    states: States = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the dataset.")] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8080,
    browser: Annotated[bool, typer.Option(help="Open the page, if in a terminal.")] = True,
    seed: Seed = 0,
    backend: Backend = None,
    options: Options = None,
    imports: Imports = None,
) -> None:
    """Watch a policy or a training run in the browser, or play by hand."""
    recording = {"format": format, "camera": cameras, "width": width, "height": height}
    recording |= {"states": states or None, "overwrite": overwrite or None}
    folder, env_id = _run_and_id(target, policy)
    _check_recording(out, recording, folder, policy)
    if folder is None:
        _check_is_id(target)
    import_extra("viser", "viewer")
    import jax

    if folder is not None and not jax.config.values["jax_platforms"]:
        jax.config.update("jax_platforms", "cpu")  # An accelerator is left to the run.

    from jaxenvs.demonstrations.growing import GrowingDataset
    from jaxenvs.viewer import opening
    from jaxenvs.viewer.page import Page
    from jaxenvs.viewer.server import serving

    import_modules(imports)
    chosen = parse_pairs(options, backend=backend)
    with serving(host, port) as (server, url):
        print("Compiling.", file=sys.stderr)
        if folder is not None:
            session = opening.open_run(folder, env_id, chosen, seed)
        elif out is None:
            session = opening.open_policy(target, chosen, policy, seed)
        else:
            stored = {"cameras": parse_cameras(cameras or []), "width": width, "height": height}
            stored |= {"states": states, "options": chosen, "seed": seed}
            dataset = GrowingDataset(out, target, format or "npz", overwrite, **stored)
            session = opening.open_recording(dataset, seed)
        _serve(Page(server, session, without_module(target)), session, url, browser)


def _serve(page: Any, session: Any, url: str, browser: bool) -> None:
    """Until a signal. Whatever ends it, the episodes that were kept are written first."""
    stops, dataset = [], session.dataset

    def stop() -> None:
        stops.append(True)
        if len(stops) > 1 and dataset is None:  # A policy of the user's may never return.
            raise KeyboardInterrupt

    with handling(_STOPS, stop):
        try:
            print(f"Open {url}, and press Ctrl-C here to stop.", flush=True)
            if browser and sys.stdout.isatty():
                _open_in_browser(url)
            while not stops:
                page.tick()
            page.obey()  # which may be a last Keep
        finally:
            if dataset is not None:
                dataset.close()
                _report(dataset, session.can_keep)


def _run_and_id(target: str, policy: str | None) -> tuple[Path | None, str | None]:
    """The folder of the run to follow, if any, and the id, if one is given."""
    is_id = without_module(target) in ids() and not any(Path(target).glob("checkpoint.*"))
    if is_id or not Path(target).expanduser().is_dir():
        is_run = policy is not None and Path(policy).expanduser().is_dir()
        return Path(policy or "").expanduser() if is_run else None, target
    if policy is not None:
        raise ValueError(f"{target} is a run, so its policy acts. --policy goes with an id.")
    return Path(target).expanduser(), None


def _check_is_id(target: str) -> None:
    """`make` names the nearest ids, but that is no help with a path."""
    first = Path(target).parts[:1]
    is_like_path = first and not module_of(target) and Path(*first).expanduser().is_dir()
    if is_like_path and without_module(target) not in ids():
        raise FileNotFoundError(
            f"{target} is neither an id nor a folder. A new run makes its folder once it has"
            " compiled."
        )


def _check_recording(out: Any, flags: dict[str, Any], folder: Any, policy: str | None) -> None:
    if out is None:
        if given := [name for name, value in flags.items() if value is not None]:
            raise ValueError(f"--{given[0]} is for recording, so it needs --out.")
    elif folder is not None or (policy or "hand").lower() != "hand":
        raise ValueError("--out saves what you play by hand. `jaxenvs collect` records a policy.")


def _open_in_browser(url: str) -> None:
    """Never in one that runs in the terminal, which would take this one over."""
    with suppress(webbrowser.Error):
        if type(found := webbrowser.get()) is not webbrowser.GenericBrowser:
            found.open(url)


def _report(dataset: Any, has_unkept: bool) -> None:
    episodes = f"{dataset.saved} episode{'s' * (dataset.saved != 1)}"
    line = f"Wrote {episodes} to {dataset.path}." if dataset.saved else "Wrote nothing."
    with suppress(OSError):  # if the terminal has gone
        print(line + " The episode under way was not kept." * has_unkept, flush=True)
