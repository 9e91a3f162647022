"""The names of Meta-World's tasks, and its benchmarks' task lists in their published order."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(f"{name}-v3" for name in text.split())


MT10 = _names(
    """reach push pick-place door-open drawer-open drawer-close button-press-topdown
    peg-insert-side window-open window-close"""
)
MT25 = MT10 + _names(
    """coffee-pull pick-out-of-hole disassemble pick-place-wall basketball stick-pull
    button-press-wall faucet-open door-lock lever-pull sweep-into faucet-close coffee-button
    button-press-topdown-wall dial-turn"""
)
MT50 = _names(
    """assembly basketball bin-picking box-close button-press-topdown button-press-topdown-wall
    button-press button-press-wall coffee-button coffee-pull coffee-push dial-turn disassemble
    door-close door-lock door-open door-unlock hand-insert drawer-close drawer-open faucet-open
    faucet-close hammer handle-press-side handle-press handle-pull-side handle-pull lever-pull
    pick-place-wall pick-out-of-hole pick-place plate-slide plate-slide-side plate-slide-back
    plate-slide-back-side peg-insert-side peg-unplug-side soccer stick-push stick-pull push
    push-wall push-back reach reach-wall shelf-place sweep-into sweep window-open window-close"""
)

BENCHMARKS = {
    "MT10": MT10,
    "MT25": MT25,
    "MT50": MT50,
    "ML10-train": _names(
        """reach push pick-place door-open drawer-close button-press-topdown peg-insert-side
        window-open sweep basketball"""
    ),
    "ML10-test": _names("drawer-open door-close shelf-place sweep-into lever-pull"),
    "ML25-train": MT25,
    # Basketball is in the training set too; the split is kept as published.
    "ML25-test": _names("basketball door-close shelf-place sweep button-press"),
    "ML45-train": _names(
        """assembly basketball button-press-topdown button-press-topdown-wall button-press
        button-press-wall coffee-button coffee-pull coffee-push dial-turn disassemble door-close
        door-open drawer-close drawer-open faucet-open faucet-close hammer handle-press-side
        handle-press handle-pull-side handle-pull lever-pull pick-place-wall pick-out-of-hole
        push-back pick-place plate-slide plate-slide-side plate-slide-back plate-slide-back-side
        peg-insert-side peg-unplug-side soccer stick-push stick-pull push-wall push reach-wall
        reach shelf-place sweep-into sweep window-open window-close"""
    ),
    "ML45-test": _names("bin-picking box-close hand-insert door-lock door-unlock"),
}
"""The names of each benchmark's tasks, in the original's order."""

_CW10 = _names(
    """hammer push-wall faucet-close push-back stick-pull handle-press-side push shelf-place
    window-close peg-unplug-side"""
)
SEQUENCES = {"CW10": _CW10, "CW20": 2 * _CW10}
"""The names of the tasks of Continual World's sequences, in their order."""
