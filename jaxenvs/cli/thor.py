"""`jaxenvs thor`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="AI2-THOR household tasks.", no_args_is_help=True)

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@app.command()
def doctor(
    config: Annotated[Path | None, typer.Option(help="The YAML configuration to check.")] = None,
    launch: Annotated[
        bool, typer.Option(help="Also start Unity, downloading it if needed.")
    ] = False,
) -> None:
    """Check that this machine can run AI2-THOR, and say what to do if not."""
    from envs_thor_bridge import ConfigError, ITHOREnv, NoCompatibleSceneError, SimulatorError
    from envs_thor_bridge.unity.doctor import Finding, examine

    def report(finding: Finding) -> bool:
        status = typer.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
        typer.echo(f"{status}{finding.subject}: {finding.text}")
        return finding.status != "problem"

    try:
        env = ITHOREnv(config)
    except (ValueError, OSError) as error:
        report(Finding("configuration", "problem", str(error)))
        raise typer.Exit(1) from None
    passed = [report(finding) for finding in examine(env.config)]
    if launch:
        try:
            with env:
                outcome = Finding("launch", "ok", f"{env.reset()[1]['scene']} loaded.")
        except (ImportError, ConfigError, SimulatorError, NoCompatibleSceneError) as error:
            outcome = Finding("launch", "problem", str(error))
        passed.append(report(outcome))
    raise typer.Exit(0 if all(passed) else 1)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Gets a file for each scene.")],
    scenes: Annotated[
        list[str] | None,
        typer.Option("--scene", help="A scene or a group, such as Kitchen. Default: all 120."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A YAML configuration that says how to start Unity.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files.")] = False,
) -> None:
    """Write your Unity's scenes to a folder, for the household world's `scenes` option."""
    from envs_thor_bridge import SimulatorError
    from envs_thor_bridge.unity.export import export_scenes
    from jaxenvs.thor.config.loading import load_config
    from jaxenvs.thor.config.scenes import SCENES, expand_scenes

    names = expand_scenes(scenes or SCENES)
    try:
        for path in export_scenes(load_config(config), names, folder, overwrite):
            typer.echo(f"Wrote {path}")
    except SimulatorError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
