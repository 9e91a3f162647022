"""The gallery: a page for each environment, from its code and its family's known differences."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from gymnax.environments import spaces
from task_source import reward_source, success_test

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS, SEQUENCES
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.thor.config.loading import make_blueprints

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROOMS = {0: "Kitchens", 2: "Living rooms", 3: "Bedrooms", 4: "Bathrooms"}  # by scenes' hundreds


class Page(NamedTuple):
    """`name` is that of the file and of its film. A page with no film only lists others."""

    name: str
    text: str
    has_film: bool = True


def families() -> dict[str, list[Page]]:
    makers = {"Meta-World": metaworld, "Fetch": fetch, "Household": household, "GoRight": goright}
    return {family: list(pages()) for family, pages in makers.items()}


def index(pages: dict[str, list[Page]]) -> str:
    """Every film, as a link to its page."""
    text = ""
    for family, members in pages.items():
        cards = [
            f"[![](../images/films/{name}.webp){{loading=lazy}}{name}](gallery/{name}.md)"
            for name, _, has_film in members
            if has_film
        ]
        text += f"\n## {family}\n\n" + "\n".join(cards) + "\n{: .gallery }\n"
        if others := [page.name for page in members if not page.has_film]:
            text += f"\nSets of tasks: {_links(others, 'gallery/')}.\n"
    return text


def metaworld() -> Iterator[Page]:
    env, _ = jaxenvs.make("MetaWorld/reach-v3")  # All the built-in tasks have its spaces.
    sets = BENCHMARKS | SEQUENCES
    for name, task in sorted(built_in_tasks().items()):
        facts = _spaces(env, "../metaworld.md#actions-observations-and-info") | {
            "Time limit": f"{task.time_limit} steps",
            "Starts": f"Uniform from `{task.variations.low}` to `{task.variations.high}`",
            "Part of": ", ".join(
                f"[{each}](Benchmarks.md#{each.lower()})" for each in sets if name in sets[each]
            ),
        }
        if apart := task.variations.min_separation:
            facts["Starts"] += f", with the positions {100 * apart:g} cm or more apart"
        success = (
            f"At any step:\n\n{_code(success_test(task))}\n\n`w` is the step's"
            " [`Moment`][jaxenvs.metaworld.Moment], and lengths are in metres."
        )
        reward = (
            "The default, v2, written in [these terms][jaxenvs.metaworld.rewards]:\n\n"
            + _code(reward_source(task))
        )
        known = _differences("results/fidelity.md", "known-differences", name)
        yield _page(f"MetaWorld/{name}", task.description, facts, success, reward, known)

    text = "# Benchmarks\n\n[The family's page](../metaworld.md#ids) has their goals and options.\n"
    for name, tasks in sets.items():
        text += f"\n## {name}\n\n`MetaWorld/{name}`: {_links(tasks)}.\n"
    yield Page("Benchmarks", text, has_film=False)


def fetch() -> Iterator[Page]:
    for env_id in sorted(x for x in jaxenvs.ids() if x.startswith("Fetch") and "Dense" not in x):
        env, params = jaxenvs.make(env_id)
        facts = _spaces(env, "../fetch.md#actions-and-observations") | {
            "Time limit": f"{params.max_steps_in_episode} steps",
            "Starts": "[Near the gripper](../fetch.md#tasks)",
        }
        within = f"within {100 * params.distance_threshold:g} cm of its goal"
        success = f"At the last step, the {'object' if env.objects else 'gripper'} is {within}."
        sparse, dense = "0 there, and -1 elsewhere", "minus the distance"
        if "Rearrangement" in env_id:
            facts["Starts"] = "[On a grid](../fetch.md#tasks)"
            success = f"At the last step, every object is {within}, seen from above."
            sparse = "The number of objects in place. Leaving the workspace pays -50 and terminates"
            dense = "minus the sum of their distances"
        reward = f"{sparse}. `{env_id.replace('-', 'Dense-')}` pays {dense}."
        known = _differences("environments/fetch.md", "differences-from-the-originals", env_id)
        yield _page(env_id, env.task_descriptions[0], facts, success, reward, known)


def household() -> Iterator[Page]:
    for env_id in sorted(x for x in jaxenvs.ids() if re.fullmatch(r"Household/.*-v0", x)):
        env, params = jaxenvs.make(env_id)
        blueprint, *others = make_blueprints(env.config)
        facts = _spaces(env, "../household.md#observation") | {
            "Action": f"An index into {', '.join(env.action_names)}",
            "Time limit": f"{params.max_steps_in_episode} steps",
        }
        if others:
            instruction = f"One of {_links([f'{name}-v0' for name in env.task_names])}."
            success = "That of the episode's task."
        else:
            instruction = env.task_descriptions[0]
            facts["Rooms"] = ROOMS[int(blueprint.scenes[0].removeprefix("FloorPlan")) // 100]
            graph = yaml.safe_dump(
                _plain(blueprint.task.graph), sort_keys=False, default_flow_style=None
            )
            success = (
                f"Some objects satisfy this graph, which is an advancement of"
                f" {blueprint.task.max_advancement}:\n\n{_code(graph, 'yaml')}"
            )
        reward = (
            "The change in [advancement](../household-tasks.md#scoring), plus 10 on success, which"
            " ends the episode."
        )
        known = (
            "See those [from Unity](../household.md#differences-from-unity) and"
            " [from RL-THOR](../household-tasks.md#differences-from-rl-thor)."
        )
        yield _page(env_id, instruction, facts, success, reward, known, has_film=not others)


def goright() -> Iterator[Page]:
    for env_id in (x for x in jaxenvs.ids() if x.startswith("GoRight")):
        env, params = jaxenvs.make(env_id)
        facts = _spaces(env, "../goright.md#observation") | {
            "Time limit": f"{params.max_steps_in_episode} steps",
            "Film": "An agent that always goes right, as there is no expert",
        }
        success = "Any step pays the prize."
        reward = "Left pays 0. Right pays -1, or 3 if [all the lights](../goright.md#rules) are on."
        known = "See [the family's](../goright.md#differences-from-the-original)."
        yield _page(env_id, env.task_descriptions[0], facts, success, reward, known)


def _page(
    env_id: str,
    instruction: str,
    facts: dict[str, str],
    success: str,
    reward: str,
    differences: str,
    has_film: bool = True,
) -> Page:
    name = env_id.split("/")[-1]
    parts = [
        f"# {name}",
        f"![An episode of {name}](../../images/films/{name}.webp){{.film}}" * has_film,
        f"> {instruction}",
        _code(f'env, params = jaxenvs.make("{env_id}")'),
        "\n".join(f"{term}\n:   {fact}\n" for term, fact in facts.items()),
        f"## Success\n\n{success}\n\n## Reward\n\n{reward}",
        f"## Known differences\n\n{differences}\n",
    ]
    return Page(name, "\n\n".join(parts), has_film)


def _differences(page: str, anchor: str, name: str) -> str:
    """The rows that name a task in the page's table "In some tasks", and a link to the rest."""
    section = (DOCS / page).read_text(encoding="utf-8").split("### In some tasks\n")[1]
    text = ""
    for tasks, row in re.findall(r"(?m)^\|([^|]+)\|(.+)\|$", section.split("\n#")[0]):
        patterns = (task.strip(" `").removesuffix("-v3") for task in tasks.split(","))
        if any(fnmatchcase(name.removesuffix("-v3"), pattern) for pattern in patterns):
            row = row.replace("](#", f"]({Path(page).name}#")
            row = re.sub(r"\]\((?!https?:)", f"](../../{Path(page).parent.name}/", row)
            text += f"- {row.strip().rstrip('.')}.\n"
    return f"{text}\nSee {'also ' * bool(text)}[those of every task](../../{page}#{anchor})."


def _spaces(env: Any, link: str) -> dict[str, str]:
    params = env.default_params
    return {
        "Observation": f"{_space(env.observation_space(params))}<br>[What it holds]({link})",
        "Action": _space(env.action_space(params)),
    }


def _space(space: Any) -> str:
    if isinstance(space, spaces.Dict):
        return "<br>".join(f"`{key}`: {_space(part)}" for key, part in space.spaces.items())
    if isinstance(space, spaces.Discrete):
        return f"an index below {space.n}"
    text = f"{np.dtype(space.dtype)} {tuple(space.shape)}"
    is_uniform = np.ndim(space.low) == np.ndim(space.high) == 0 and np.isfinite(space.low)
    return f"{text}, from {space.low:g} to {space.high:g}" if is_uniform else text


def _plain(value: Any) -> Any:
    """A task's graph, as YAML can write it."""
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items() if each != {}}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, int | float) else str(value)


def _links(names: Sequence[str], folder: str = "") -> str:
    return ", ".join(f"[{name}]({folder}{name}.md)" for name in names)


def _code(text: str, language: str = "python") -> str:
    return f"```{language}\n{text.strip()}\n```"
