"""Who acts in the world, in which task and how fast. It knows nothing of the page."""

import time
import traceback
from collections import deque

from jaxenvs.demonstrations.growing import GrowingDataset
from jaxenvs.viewer.actors import Actor, Following
from jaxenvs.viewer.world import World

BY_HAND = "By hand"
_REST_SECONDS = 0.7  # on an episode's last state
_MOST_LATE_SECONDS = 0.25  # Time that is lost beyond this is not made up by hurrying.
_RATE_SECONDS = 2


class Session:
    """Starts an episode with the actor that is named `acting`.

    Attributes:
        task: The task of every episode, or None for each in turn.
        speed: As a multiple of real time.
        results: The success of each episode that has ended since the actor or the task changed.
        error: What the actor raised, if that stopped it.
    """

    def __init__(
        self,
        world: World,
        actors: dict[str, Actor],
        acting: str,
        dataset: GrowingDataset | None = None,
    ) -> None:
        self.world, self.actors, self.dataset = world, actors, dataset
        self.following = next((x for x in actors.values() if isinstance(x, Following)), None)
        given = int(world.params.task_id) if world.tasks else 0
        self.task, self.speed, self._turn = given if given >= 0 else None, 1.0, 0
        self._stepped_at: deque[float] = deque()
        self.hand_to(acting)

    @property
    def actor(self) -> Actor:
        return self.actors[self.acting]

    @property
    def can_keep(self) -> bool:
        """Whether there is an episode by hand, with a sound step, and a dataset for it."""
        has_step = len(self.world.plot) > int(self.world.played.diverged)
        return self.dataset is not None and self.acting == BY_HAND and has_step

    @property
    def real_time(self) -> float | None:
        """The speed that was reached of late, if the world has been playing."""
        times = self._stepped_at
        if not (self.is_playing and times and times[-1] - times[0] > _RATE_SECONDS / 2):
            return None
        return (len(times) - 1) * self.world.seconds_per_step / (times[-1] - times[0])

    def hand_to(self, acting: str) -> None:
        self.acting, self.is_playing = acting, acting != BY_HAND
        self.choose_task(self.task)

    def choose_task(self, task: int | None) -> None:
        self.task = task
        self.results: list[float] = []
        self.reset()

    def reset(self) -> None:
        """Begin another episode of the same task."""
        self.world.reset(self._turn % len(self.world.tasks) if self.task is None else self.task)
        self.actor.begin(self.world)
        self.error: Exception | None = None
        self._due = time.monotonic()
        self._stepped_at.clear()

    def toggle_play(self) -> None:
        self.is_playing, self._due = not self.is_playing, time.monotonic()
        self._stepped_at.clear()

    def keep(self) -> None:
        if self.dataset is not None and self.can_keep:
            world = self.world
            self.dataset.add(
                world.params_in(world.task), world.steps, world.now.obs, world.now.state
            )
            self._next_episode()

    def step_once(self) -> None:
        self.is_playing = False
        self._step()

    def catch_up(self, deadline: float) -> None:
        """Take the steps that are due, but begin none after `deadline`."""
        if self.following is not None:
            self.following.refresh()
        self._due = max(self._due, time.monotonic() - _MOST_LATE_SECONDS)
        while self._moves() and self._due <= (now := time.monotonic()) < deadline:
            self._due += self.world.seconds_per_step / self.speed
            self._stepped_at.append(now)
            while self._stepped_at[0] < now - _RATE_SECONDS:
                self._stepped_at.popleft()
            self._step()
        if not self._moves():
            self._due = time.monotonic()

    def _moves(self) -> bool:
        if self.acting == BY_HAND and self.world.played.ended:
            return False  # until the player keeps it, or resets
        return self.is_playing or self.actor.wants_step

    def _step(self) -> None:
        if self.world.played.ended:
            if self.acting != BY_HAND:
                self._next_episode()
            return
        try:
            self.actor.step(self.world)
        except Exception as error:  # A policy's fault must not end the viewer.
            traceback.print_exception(error)
            self.actor.begin(self.world)
            self.error, self.is_playing = error, False
            return
        self.error = None
        if self.world.played.ended:
            self.results.append(float(self.world.played.success))
            self._due += _REST_SECONDS / self.speed

    def _next_episode(self) -> None:
        self._turn += 1
        self.reset()
