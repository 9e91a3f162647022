"""A user's own sentences in place of an environment's instructions."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_text, match_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.foreign import as_env
from jaxenvs.core.transforms.programs import without_programs

_FILE_ENDINGS = (".json", ".jsonl", ".yaml", ".yml", ".txt", ".csv", ".parquet")


def with_instructions(env: Environment, instructions: Any) -> Environment:
    """A copy of `env` with other `task_descriptions`. It is no wrapper, so its states are the same.

    Args:
        instructions: A dict from some of `env.task_names` to sentences, a list with a sentence for
            each of them, or one sentence if there is one task.
    """
    sentences = _sentences(as_env(env), instructions)
    for sentence in sentences:
        check_text("An instruction", sentence)
        if not sentence.strip():
            raise ValueError("An instruction is empty.")
    twin = without_programs(env)
    twin.task_descriptions = tuple(sentences)
    return twin


def _sentences(env: Env, instructions: Any) -> Sequence[Any]:
    if isinstance(instructions, Mapping):
        return _by_name(env, instructions)
    if isinstance(instructions, str | PathLike):
        _check_is_a_sentence(instructions)
        instructions = [instructions]
    if not isinstance(instructions, list | tuple):
        raise TypeError(f"instructions must be a dict, a list or a sentence, not {instructions!r}.")
    if len(instructions) != len(env.task_names):
        raise ValueError(
            f"{env.name} takes {len(env.task_names)} instructions, one for each task, not"
            f" {len(instructions)}. To change only some, give a dict by task name, such as"
            f" {{{env.task_names[0]!r}: ...}}."
        )
    return instructions


def _by_name(env: Env, instructions: Mapping[str, Any]) -> list[Any]:
    given = {
        match_choice("task in `instructions`", name, dict.fromkeys(env.task_names)): sentence
        for name, sentence in instructions.items()
    }
    if len(given) < len(instructions):
        raise ValueError("`instructions` names a task twice, in different letter cases.")
    if not env.task_descriptions and (missing := set(env.task_names) - given.keys()):
        raise ValueError(f"{env.name} has no instructions, so give one for {min(missing)!r} too.")
    return [
        given[name] if name in given else env.task_descriptions[index]
        for index, name in enumerate(env.task_names)
    ]


def _check_is_a_sentence(text: str | PathLike[str]) -> None:
    """A command line hands over as text both a file's name and JSON that did not parse."""
    if not isinstance(text, str) or text.lower().endswith(_FILE_ENDINGS):
        raise ValueError(
            f"instructions takes sentences, not the name of a file such as {str(text)!r}. In a"
            ' shell, write instructions="$(cat FILE.json)".'
        )
    if text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
        raise ValueError(
            f"instructions was given as text that looks like a dict or a list: {text[:60]!r}. On"
            " a command line it must be JSON, with double quotes."
        )
