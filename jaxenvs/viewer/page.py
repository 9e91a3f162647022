"""The page, and the loop that keeps it up with the world."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import viser

from jaxenvs.core.episodes import distinct
from jaxenvs.render.video import can_film
from jaxenvs.viewer import status
from jaxenvs.viewer.controls import Controls, add_buttons, add_key
from jaxenvs.viewer.pictures import backdrop, camera_picture, observed_pictures
from jaxenvs.viewer.plots import Plot
from jaxenvs.viewer.scene import Scene
from jaxenvs.viewer.session import Session

_FRAME_SECONDS, _PANEL_SECONDS = 1 / 30, 0.1
_SHARE_SPENT_ON_PANELS = 0.25  # at most, so that costly pictures do not slow the world
_IN_TURN = "Each in turn"


class Page:
    """Every browser sees the one world. Only the thread that calls `tick` touches it."""

    def __init__(self, server: viser.ViserServer, session: Session, title: str) -> None:
        self._server, self._session, world = server, session, session.world
        self._events: SimpleQueue[Callable[[], Any]] = SimpleQueue()
        self._shown: dict[str, Any] = {}
        self._texts: list[tuple[Any, Any, int]] = []
        self._panels_due = 0.0
        gui = server.gui
        gui.configure_theme(show_logo=False, show_share_button=False)
        server.scene.configure_environment_map(None)  # which is slow without a GPU
        gui.set_panel_label(title)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(370)
        self._add_main_panel()
        self._scene = Scene(server, world) if hasattr(world.inner, "solids") else None
        side = gui.add_panel()
        with side.add_tab("Episode"):
            self._add_side_panel()
        side.dock_left()
        side.set_width(300)
        self.show()

    def tick(self, always: bool = False) -> None:
        """One frame. With nobody watching, the world waits, unless it is to move `always`."""
        deadline = time.monotonic() + _FRAME_SECONDS
        self.obey()
        if always or self._server.get_clients():
            self._session.catch_up(time.monotonic() + _FRAME_SECONDS)
            self.show()
        time.sleep(max(deadline - time.monotonic(), 0))

    def obey(self) -> None:
        """Do what has been clicked or pressed."""
        with suppress(Empty):
            for _ in range(self._events.qsize()):
                self._events.get_nowait()()

    def show(self) -> None:
        world = self._session.world
        moment = world.episode, len(world.plot)
        with self._server.atomic():
            if self._scene is not None and self._is_new("scene", moment):
                self._scene.show()
            self._controls.show()
        if (began := time.monotonic()) < self._panels_due:
            return
        self._play.label = "Pause (Space)" if self._session.is_playing else "Play (Space)"
        for handle, lines, height in self._texts:
            handle.content = status.as_html(*lines(self._session), rows=height)
        if self._session.dataset is not None:
            self._keep.disabled = not self._session.can_keep
        if self._is_new("plot", moment):
            rows: list[Any] = [(step, *row) for step, row in enumerate(world.plot, 1)]
            self._plot.show(rows, world.time_limit)
        if (following := self._session.following) and self._is_new("curve", run := following.run):
            rows = [(x["steps"], x["return"], x["success_rate"]) for x in run.curve]
            self._curve.show(rows, max(run.steps, run.config.total_steps))
        self._show_pictures(moment)
        spent = min(time.monotonic() - began, 1)  # More is a compilation, which comes once.
        self._panels_due = began + max(_PANEL_SECONDS, spent / _SHARE_SPENT_ON_PANELS)

    def _show_pictures(self, moment: Any) -> None:
        world = self._session.world
        if self._is_new("pictures", (moment, *self._cameras)):
            for handle, camera in zip(self._pictures, self._cameras, strict=True):
                handle.image = camera_picture(world, camera)
            for key, picture in observed_pictures(world).items():
                self._observed[key].image = picture
        if self._scene is None and can_film(world.inner):
            for number, client in self._server.get_clients().items():
                if self._is_new(f"backdrop {number}", (moment, aspect := client.camera.aspect)):
                    picture = np.asarray(world.inner.render(world.inner_state, world.params))
                    client.scene.set_background_image(backdrop(picture, aspect), "png")

    def _is_new(self, what: str, value: Any) -> bool:
        is_new, self._shown[what] = self._shown.get(what) != value, value
        return is_new

    def _add_main_panel(self) -> None:
        gui, session, world = self._server.gui, self._session, self._session.world
        self._add_text(status.task_lines)
        if len(world.tasks) > 1:
            names = distinct([_IN_TURN, *world.tasks])
            tasks = dict(zip(names, [None, *range(len(world.tasks))], strict=True))
            self._add_choice("Task", tasks, session.task, session.choose_task)
        actors = {name: name for name in session.actors}
        self._add_choice("Who acts", actors, session.acting, session.hand_to)
        if (following := session.following) and len(following.seeds) > 1:
            seeds = {str(run.config.seed): i for i, (run, _) in enumerate(following.seeds)}
            self._add_choice("Seed", seeds, 0, following.choose)
        speed = gui.add_slider("Speed", 0.1, 5.0, 0.1, session.speed)
        speed.on_update(self._later(lambda _: setattr(session, "speed", max(speed.value, 0.1))))
        self._play = self._add_button("Play", "Space", session.toggle_play)
        step, reset = (
            self._later(lambda _: session.step_once()),
            self._later(lambda _: session.reset()),
        )
        add_buttons(self._server, "Episode", {"Step": ("N", step), "Reset": ("R", reset)})
        if session.dataset is not None:
            self._keep = self._add_button("Keep this episode", "Enter", session.keep, color="green")
        self._add_text(status.dataset_lines)
        self._add_text(status.episode_lines, rows=6)  # so that the buttons below stay put
        self._controls = Controls(self._server, session, self._later)

    def _add_side_panel(self) -> None:
        gui, world = self._server.gui, self._session.world
        if self._session.following is not None:
            self._add_text(status.run_lines)
            self._curve = Plot(gui, "training steps", "return", "success rate")
        self._plot = Plot(gui, "step", "reward", "success")
        self._cameras = cameras = list(world.inner.cameras)
        if len(cameras) > 2:
            self._cameras = [world.inner.default_camera]
            choices = {name: [name] for name in cameras}
            self._add_choice("Camera", choices, self._cameras, partial(setattr, self, "_cameras"))
        blank = np.zeros((1, 1, 3), np.uint8)
        self._pictures = [gui.add_image(blank) for _ in self._cameras]
        keys = observed_pictures(world)
        self._observed = {key: gui.add_image(blank, label=f"Observed: {key}") for key in keys}

    def _add_text(self, lines: Callable[[Session], Any], rows: int = 0) -> None:
        self._texts.append((self._server.gui.add_html(""), lines, rows))

    def _add_button(self, label: str, key: str, act: Callable[[], Any], **style: Any) -> Any:
        button = self._server.gui.add_button(f"{label} ({key})", **style)
        add_key(self._server, label, key, button.on_click(self._later(lambda _: act())))
        return button

    def _add_choice(
        self, label: str, options: dict[str, Any], first: Any, choose: Callable[[Any], Any]
    ) -> None:
        """A dropdown of the options' names, which calls `choose` with one's value."""
        gui, folder = self._server.gui, self._server.gui.add_folder(None)
        dropdown: Any

        def offer(name: str) -> Any:
            with folder:
                offered = gui.add_dropdown(label, list(options), initial_value=name)
            offered.on_update(self._later(take))
            return offered

        def take(event: Any) -> None:
            nonlocal dropdown
            # A new one, since the old one has the focus and would swallow every key.
            dropdown.remove()
            dropdown = offer(event.target.value)
            choose(options[dropdown.value])

        dropdown = offer(next(name for name, value in options.items() if value == first))

    def _later(self, act: Callable[[Any], Any]) -> Any:
        # viser runs coroutines in the order of their events, and plain functions in any.
        async def enqueue(event: Any) -> None:
            self._events.put(partial(act, event))

        return enqueue
