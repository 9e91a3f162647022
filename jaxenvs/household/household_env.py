"""The household world as a gymnax environment."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_count, check_seed, check_shape, match_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.params import AT_LEAST_ONE, breaks_rules, checked_params, index_rule
from jaxenvs.core.transforms.batching import replace_where
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.household import drawing, observation
from jaxenvs.household.arrays import take
from jaxenvs.household.controls import Controls
from jaxenvs.household.drawing.facts import Facts
from jaxenvs.household.expert.goals import goals_of
from jaxenvs.household.expert.planner import next_subgoal
from jaxenvs.household.expert.policy import next_command
from jaxenvs.household.rooms.events import Events
from jaxenvs.household.rooms.scene_files import load_for_tasks
from jaxenvs.household.rooms.start_table import StartTable
from jaxenvs.household.rooms.starts import SPLITS, StartGenerator
from jaxenvs.household.rules.commands import perform, refreshed
from jaxenvs.household.state import HouseholdParams, HouseholdState, observed, score
from jaxenvs.render import Renderable, Renderer, Snapshot, View
from jaxenvs.render.captions import Caption, Mark
from jaxenvs.render.raycast.scenery import Solid
from jaxenvs.storage.pickles import recipe
from jaxenvs.thor.config.loading import (
    ConfigFile,
    ConfigPath,
    load_config,
    make_blueprints,
    task_names,
)
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import ConfigError
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import COMPLETION_BONUS

# Checking a room takes longer the more items its task has.
_ROOMS_TIMES_ITEMS, _FEWEST_ROOMS, _MOST_ROOMS = 512, 16, 10_000
_SIDE = 300

_Observation = dict[str, Any]


class _Index(spaces.Discrete):
    """Takes a batch, as the boxes beside it in a `Dict` do."""

    def contains(self, x: Any) -> jax.Array:
        return jnp.all(super().contains(x))


class Household(Renderable, Env):
    """RL-THOR's tasks, actions and rewards, in rooms of boxes.

    Args:
        config_path: A YAML file or its folder, as for `envs_thor_bridge`.
        config_override: Laid over the file: mappings are merged, lists are replaced.
        scenes: A folder from `jaxenvs thor export`, to play in place of generated rooms.
        preset: Short for that key of `config_override`.
        split: "train" or "test". No generated room is in both.
        num_rooms: How many rooms each task has. By default 512 over the number of items in all
            the tasks, and at least 16.
        room_seed: Each seed gives other rooms.
        look: That of its pictures: "boxes" or "natural". Films are natural by default.

    Attributes:
        config: The configuration, with its defaults filled in.
        action_names: The name of each action index.
        task_names, task_descriptions: A name and an instruction for each value of `task_obs`.
        num_items: The most items that one of its tasks has.
        sources: What was read from your files, by file name: the content of a configuration, and
            the SHA-256 of a scene.
    """

    success_at = "any step"
    steps_per_second = 15  # as in RL-THOR's videos
    default_camera = "first_person"
    looks, look, film_look = drawing.LOOKS, "boxes", "natural"

    def __init__(
        self,
        config_path: ConfigPath | None = None,
        config_override: Mapping[str, Any] | None = None,
        scenes: str | os.PathLike[str] | None = None,
        *,
        preset: str | None = None,
        split: str = "train",
        num_rooms: int | None = None,
        room_seed: int = 0,
        look: str = "boxes",
    ) -> None:
        split = match_choice("split", split, SPLITS)
        check_seed(room_seed)
        if scenes is not None and split != "train":
            raise ValueError("split divides generated rooms. With scenes, list the ones to use.")
        file = None if config_path is None else ConfigFile.read(config_path)
        config = load_config(file, _with_preset(config_override, preset))
        loaded, digests = None, dict[str, str]()
        if scenes is not None:
            loaded, digests = load_for_tasks(scenes, make_blueprints(config))
        sources = (file.as_source() if file else {}) | digests
        self._build(config, loaded, sources, split, num_rooms, room_seed, look)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """With files, what they held and not their paths, as they may have changed since."""
        config, *rest = self._inputs
        return self._recipe or recipe("Household._of_inputs", config.model_dump(), *rest)

    @classmethod
    def _of_inputs(cls, config: dict[str, Any], *rest: Any) -> "Household":
        env = object.__new__(cls)
        env._build(Config.model_validate(config), *rest)
        return env

    def _build(
        self,
        config: Config,
        scenes: Sequence[Sequence[Metadata]] | None,
        sources: Mapping[str, Any],
        split: str,
        num_rooms: int | None,
        room_seed: int,
        look: str = "boxes",
    ) -> None:
        self.look = match_choice("look", look, self.looks)
        self._inputs = config, scenes, sources, split, num_rooms, room_seed, look
        self.config, self.sources = config, sources
        blueprints = make_blueprints(config)
        if num_rooms is None:
            items = sum(len(blueprint.task.properties) for blueprint in blueprints)
            num_rooms = max(_ROOMS_TIMES_ITEMS // items, _FEWEST_ROOMS)
        check_count("num_rooms", num_rooms, most=max(_MOST_ROOMS // len(blueprints), 1))
        self._num_rooms = num_rooms
        self._controls = Controls(self.config)
        self._tasks = [blueprint.task for blueprint in blueprints]
        self._goals = goals_of(self._tasks)
        self.action_names = self._controls.names
        self.task_names = task_names(blueprints)
        self.task_descriptions = tuple(task.description for task in self._tasks)
        self.num_items = max(len(task.properties) for task in self._tasks)
        self.param_rules = {
            "max_steps_in_episode": AT_LEAST_ONE,
            "task_id": index_rule(len(blueprints)),
        }
        self._generators = [
            StartGenerator(
                blueprint,
                self._goals[index],
                self._controls,
                self.config.scene_randomization,
                (SPLITS.index(split), room_seed, index),
                None if scenes is None else scenes[index],
            )
            for index, blueprint in enumerate(blueprints)
        ]
        for generator in self._generators:
            generator.check()

    @cached_property
    def _start_table(self) -> StartTable:
        """Made at the first reset, as it takes seconds."""
        starts = [generator.starts(self._num_rooms) for generator in self._generators]
        return StartTable(self._tasks, starts, self._controls)

    @cached_property
    def _events(self) -> Events:
        return Events(self._tasks, self._goals, self._controls, self._start_table)

    @property
    def default_params(self) -> HouseholdParams:
        return HouseholdParams(max_steps_in_episode=self.config.max_episode_steps)

    @property
    def num_actions(self) -> int:
        return len(self.action_names)

    def action_space(self, params: HouseholdParams | None = None) -> spaces.Space:
        return self._controls.space

    def observation_space(self, params: HouseholdParams | None = None) -> spaces.Dict:
        boxes = {
            name: spaces.Box(low, high, low.shape, low.dtype.type)
            for name, (low, high) in observation.bounds().items()
        }
        indices = {
            "last_action": _Index(self.num_actions + 1),
            "task_obs": _Index(len(self._tasks)),
        }
        return spaces.Dict(boxes | indices)

    def reset_env(
        self, key: jax.Array, params: HouseholdParams
    ) -> tuple[_Observation, HouseholdState]:
        task_id = checked_params(self, params).task_id
        return self._start_table.draw(self._start_table.sizes, key, task_id)

    def step_env(
        self, key: jax.Array, state: HouseholdState, action: Any, params: HouseholdParams
    ) -> tuple[_Observation, HouseholdState, jax.Array, jax.Array, dict[str, Any]]:
        """An index outside the action space sets `info["diverged"]`."""
        params, controls = checked_params(self, params), self._controls
        check_shape("state's time", state.time, ())
        state = jax.tree.map(jnp.asarray, state)
        code, args, number = controls.decode(state.world, action)
        succeeded, world = perform(state.world, controls.lens, code, args, controls.commands)
        state, before = state.replace(world=world, time=state.time + 1), state.advancement
        # As in RL-THOR, a failed action is not scored.
        after = jnp.where(succeeded, score(self._tasks, state), before)
        state = state.replace(advancement=after, last_action=number, action_succeeded=succeeded)
        is_complete = self.is_terminated(state, params)
        is_paid = is_complete | (not self.config.no_task_advancement_reward)
        reward = ((after - before) * is_paid + COMPLETION_BONUS * is_complete).astype(jnp.float32)
        diverged = (number == 0) | breaks_rules(self, params)
        # Rewards are changes of the advancement, so the worst that could follow is to lose it all.
        reward = jnp.where(diverged, -before * is_paid, reward)
        info = {
            "success": is_complete,
            "is_success": is_complete,
            "action_success": succeeded,
            **self.start_info(state),
            "diverged": diverged,
            "overflow": jnp.zeros((), bool),
        }
        return observed(state), state, reward, is_complete, info

    def start_info(self, state: HouseholdState, params: Any = None) -> dict[str, Any]:
        """The entries of a step's `info` that are known at a reset."""
        return {
            "task_id": state.task_id,
            "task_advancement": state.advancement,
            "max_task_advancement": self._maximum(state),
        }

    def lowest_return(self, steps: Any) -> float:
        """The least that an episode can pay: that of undoing all but the whole task."""
        return -float(max(task.max_advancement for task in self._tasks))

    def is_terminated(self, state: HouseholdState, params: Any) -> jax.Array:
        return state.action_succeeded & (state.advancement == self._maximum(state))

    def get_obs(self, state: HouseholdState, params: Any = None, key: Any = None) -> _Observation:
        return self._compiled_obs(state)

    def advancement(self, state: HouseholdState) -> jax.Array:
        """The task's score in this state, which equals the bridge's for `metadata(state)`."""
        return self._compiled_score(_unwrapped(state))

    def expert(self, obs: Any, state: HouseholdState | None = None) -> Any:
        """The scripted planner's action. It reads the whole state, and not `obs`."""
        if state is None:
            raise TypeError("The household's expert needs the state: call expert(obs, state).")
        self._controls.check_can_plan()
        return self._compiled_expert(_unwrapped(state))

    def reset_to(
        self, metadata: Metadata, params: HouseholdParams | None = None
    ) -> tuple[_Observation, HouseholdState]:
        """Start an episode at one of Unity's events, as it is. Not for use under `jit`.

        The task is `params.task_id`, or else the first that the scene can hold. What is in sight
        is worked out afresh. The episode after this one starts in the environment's own rooms.
        """
        state = self._events.begin(metadata, checked_params(self, params).task_id)
        return jax.device_put((observed(self._refreshed(state)), state))

    def set_metadata(self, state: HouseholdState, metadata: Metadata) -> HouseholdState:
        """The state at a later event of the same episode, with Unity's own `visible` flags."""
        return jax.device_put(self._events.follow(_on_host(state), metadata))

    def metadata(self, state: HouseholdState) -> dict[str, Any]:
        """A state as Unity would report it, with the fields that tasks and actions read."""
        return self._events.report(self._refreshed(_on_host(_unwrapped(state))))

    def send(self, state: HouseholdState, action: str, **arguments: Any) -> HouseholdState:
        """The state after one of AI2-THOR's own commands. Not for use under `jit`.

        For example, `send(state, "PickupObject", objectId=..., forceAction=True)`.
        """
        state = self._refreshed(_on_host(state))
        return jax.device_put(self._events.send(state, action, arguments))

    @property
    def segment_names(self) -> tuple[str, ...]:
        """The object type that each id of a segmentation stands for. 0 is the background."""
        return drawing.SEGMENTS

    def render(
        self,
        state: HouseholdState,
        params: HouseholdParams | None = None,
        camera: str | View | None = None,
        width: int | None = None,
        height: int = _SIDE,
        *,
        look: Any = None,
    ) -> jax.Array:
        """A uint8 picture. With no `camera`, the agent's view is beside a plan of the room."""
        draw = partial(super().render, state, params, height=height, look=look)
        return jnp.hstack([draw(*panel) for panel in _panels(camera, width, height)])

    def solids(self, state: HouseholdState, params: Any = None) -> Solid:
        """The shapes of the natural look, at their global poses, for a viewer to draw."""
        return drawing.solids(_unwrapped(state).world)

    def caption(
        self,
        state: HouseholdState,
        before: HouseholdState | None = None,
        camera: str | View | None = None,
        width: int | None = None,
        height: int = _SIDE,
    ) -> Caption:
        """What a film says of a state, with marks for this picture. Not for use under `jit`.

        Args:
            before: The state a step earlier, which tells what the last action was done to.
        """
        state = self._refreshed(_on_host(_unwrapped(state)))
        before = None if before is None else _on_host(_unwrapped(before))
        task = self._tasks[state.task_id]
        facts = Facts(task, state, before, self._events.labels_of(state).types)
        marks, left = list[Mark](), 0
        for each, side in _panels(camera, width, height):
            lens = np.asarray(self.intrinsics(state, None, each, side, height))
            projection = lens @ np.asarray(self.extrinsics(state, None, each))[:3]
            is_own = isinstance(each, str) and each.lower() == "first_person"
            marks += facts.marks(projection, (left, 0, left + side, height), is_own)
            left += side
        return Caption(
            instruction=self.task_descriptions[state.task_id],
            step=int(state.time),
            action=self.action_names[state.last_action - 1] if state.last_action else None,
            succeeded=bool(state.action_succeeded),
            progress=int(state.advancement),
            maximum=task.max_advancement,
            holding=facts.holding,
            target=facts.target,
            marks=marks,
        )

    def _check_look(self, look: Any) -> None:
        match_choice("look", look, self.looks)

    def _make_renderer(self) -> Renderer:
        return drawing.camera_rig(self.config.controller_parameters.field_of_view)

    def _snapshot(self, state: HouseholdState, params: Any) -> Snapshot:
        return drawing.rig_snapshot(state.world)

    def _paint(
        self, kinds: Sequence[str], state: Any, params: Any, view: View, size: Any, look: str
    ) -> dict[str, jax.Array]:
        return drawing.paint(tuple(kinds), *size, state.world, view, look=look.lower())

    def _restart_if(
        self, done: jax.Array, key: jax.Array, obs: Any, state: Any, params: Any
    ) -> tuple[Any, Any]:
        """In a large batch some world ends at nearly every step, so only those are reset."""
        draw = partial(self._start_table.draw, state.sizes)
        return replace_where(done, (obs, state), draw, key, params.task_id)

    def _refreshed(self, state: HouseholdState) -> HouseholdState:
        return state.replace(world=refreshed(state.world, self._controls.lens))

    def _maximum(self, state: HouseholdState) -> jax.Array:
        return take(
            np.array([task.max_advancement for task in self._tasks], np.int32), state.task_id
        )

    @owned_jit()
    def _compiled_obs(self, state: HouseholdState) -> _Observation:
        return observed(self._refreshed(state))

    @owned_jit()
    def _compiled_score(self, state: HouseholdState) -> jax.Array:
        return score(self._tasks, self._refreshed(state))

    @owned_jit()
    def _compiled_expert(self, state: HouseholdState) -> Any:
        controls, world = self._controls, state.world
        goals = jax.tree.map(lambda *x: take(np.stack(x, -1), state.task_id), *self._goals)
        subgoal = next_subgoal(world, goals, state.plan, controls.commands)
        step_sizes, span = controls.check_can_plan(), state.sizes.span
        return controls.encode(
            next_command(world, controls.lens, step_sizes, span, subgoal, controls.commands)
        )


def _panels(camera: str | View | None, width: int | None, height: int) -> list[tuple[Any, int]]:
    """The cameras that a picture has side by side, and their widths."""
    if camera is not None:
        return [(camera, height if width is None else width)]
    check_count("height", height)
    check_count("width", width := 2 * height if width is None else width, least=2)
    return [("first_person", width - width // 2), ("plan", width // 2)]


def _unwrapped(state: Any) -> HouseholdState:
    while hasattr(state, "env_state"):
        state = state.env_state
    check_shape("state's time", state.time, ())
    return state


def _on_host(state: HouseholdState) -> HouseholdState:
    if not isinstance(state, HouseholdState):
        raise TypeError(
            f"Expected a HouseholdState, with no wrapper, not a {type(state).__name__}."
        )
    check_shape("state's time", state.time, ())
    return jax.tree.map(lambda x: np.asarray(x)[()], state)


def _with_preset(override: Any, preset: str | None) -> Any:
    if preset is None or not isinstance(override, Mapping | None):
        return override
    others = [value for key, value in (override or {}).items() if str(key).lower() == "preset"]
    if others and str(others[0]).lower() != str(preset).lower():
        raise ConfigError(f"The preset is {preset}, so config_override cannot make it {others[0]}.")
    return override if others else {**(override or {}), "preset": preset}
