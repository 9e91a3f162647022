"""The page's text, as HTML in which names and instructions are only ever text."""

import math
from collections.abc import Iterator
from html import escape

from jaxenvs.render.captions import caption_of, in_words
from jaxenvs.render.video import can_film
from jaxenvs.viewer.hands import Leading
from jaxenvs.viewer.session import BY_HAND, Session

_STYLES = {
    "plain": "",
    "strong": "font-weight:600",
    "good": "color:#2b8a3e",
    "bad": "color:#c92a2a",
}
_FEW_STEPS = 100
_Lines = Iterator[tuple[str, str]]  # each with its style


def as_html(*lines: tuple[str, str], rows: int = 0) -> str:
    """A block that is at least `rows` lines high."""
    text = "".join(f'<div style="{_STYLES[style]}">{escape(text)}</div>' for text, style in lines)
    block = f"padding:0 .8em .5em;font-size:.85em;overflow-wrap:anywhere;min-height:{1.55 * rows}em"
    return f'<div style="box-sizing:content-box;{block}">{text}</div>'


def task_lines(session: Session) -> _Lines:
    world, env = session.world, session.world.env
    task = world.task if world.tasks else min(int(world.played.task_id), len(env.task_names) - 1)
    yield env.task_names[task], "plain"
    if env.task_descriptions:
        yield env.task_descriptions[task], "strong"
    if not can_film(world.inner):
        yield "This environment has no pictures.", "plain"


def episode_lines(session: Session) -> _Lines:
    world, played = session.world, session.world.played
    mode = "playing" if session.is_playing else "paused"
    if world.env.seconds_per_step and (rate := session.real_time):
        mode += f" at {rate:.1f} \N{MULTIPLICATION SIGN} real time"
    if session.acting == BY_HAND and not session.is_playing:
        mode = "time passes as you act"
    yield f"{session.acting}: {mode}", "plain"
    yield f"Step {played.length} of {world.time_limit}, return {played.reward:.1f}", "plain"
    if isinstance(session.actor, Leading):
        yield f"The gripper is {'closed' if session.actor.grips else 'open'}", "plain"
    if caption := caption_of(world.env, world.now.state):
        holding = f", holding the {caption.holding}" if caption.holding else ""
        yield f"Progress {caption.progress} of {caption.maximum}{holding}", "plain"
        if caption.action is not None:
            outcome, style = ("worked", "plain") if caption.succeeded else ("failed", "bad")
            yield f"Last action: {in_words(caption.action)}, which {outcome}", style
    if played.diverged:
        yield "The simulation diverged", "bad"
    elif played.success > 0:
        yield "Solved", "good"
    if session.acting == BY_HAND and played.ended:
        then = "Keep it, or Reset to drop it" if session.can_keep else "Reset for another"
        yield f"The episode is over. {then}.", "strong"
    elif (results := session.results) and not math.isnan(results[0]):
        yield f"Episodes solved: {sum(results):.0f} of {len(results)}", "plain"
    is_short = world.time_limit <= _FEW_STEPS or played.length == world.time_limit
    if session.acting == BY_HAND and is_short:
        yield "More time: --option params.max_steps_in_episode=N", "plain"
    if session.error is not None:
        yield f"{type(session.error).__name__}: {session.error}", "bad"


def dataset_lines(session: Session) -> _Lines:
    if (dataset := session.dataset) is not None:
        yield f"Kept {dataset.kept}, saved {dataset.saved} in {dataset.path}", "plain"
        if dataset.error is not None:
            yield f"Saving failed, and is tried again at the next Keep: {dataset.error}", "bad"
    elif session.acting == BY_HAND:
        yield "To record, start the viewer with --out.", "plain"


def run_lines(session: Session) -> _Lines:
    if (following := session.following) is not None:
        run = following.run
        yield f"The policy after {run.steps:,} of {run.config.total_steps:,} steps", "plain"
        if not run.curve:
            yield "The run has saved no point of its curve yet.", "plain"
        if following.error is not None:
            yield str(following.error), "bad"
