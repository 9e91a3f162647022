"""What `jaxenvs view` refuses, and where it listens."""

import socket
import sys

import pytest

from tests.command_line import exit_code


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("GoRight-v0 --format minari", "--format is for recording, so it needs --out"),
        ("GoRight-v0 --states", "--states is for recording"),
        ("GoRight-v0 --out a.npz --policy random", "`jaxenvs collect` records a policy"),
        ("run --out a.npz", "`jaxenvs collect` records a policy"),
        ("run --policy expert", "--policy goes with an id"),
        ("run/later", "neither an id nor a folder"),
        ("GoRight-v0", 'pip install ".[viewer]"'),
    ],
)
def test_mistakes_are_named_before_anything_starts(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "viser", None)
    (tmp_path / "run").mkdir()
    assert exit_code("view", *arguments.split()) == 1
    assert words in capsys.readouterr().err


@pytest.mark.integration
def test_a_port_in_use_is_an_error(capsys):
    pytest.importorskip("viser")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert exit_code("view", "GoRight-v0", "--port", port) == 1
    assert f"Port {port} of 127.0.0.1 is in use" in capsys.readouterr().err


@pytest.mark.integration
@pytest.mark.parametrize(("host", "warns"), [("localhost", False), ("0.0.0.0", True)])
def test_only_an_address_that_others_can_reach_is_warned_of(capsys, host, warns):
    pytest.importorskip("viser")
    from jaxenvs.viewer.server import serving

    with serving(host, 0) as (server, url):
        assert url.endswith(f":{server.get_port()}")
    assert ("no password" in capsys.readouterr().err) == warns
