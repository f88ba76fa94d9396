"""The default name of a wrapped tool. Tools that share a launcher must not share a secret."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from hostlatch.storage.home import name_from

_UV_OPTIONS = (
    "--from --with -w --with-editable --with-requirements --python -p --project --directory "
    "--package --extra --group --only-group --no-group --env-file --index --default-index "
    "--index-url --extra-index-url --config-file --cache-dir --constraints -c"
)
_NPM_OPTIONS = "--package -p --prefix --workspace -w --filter -F --dir -C --cwd --registry"
_CONDA_OPTIONS = "--name -n --prefix -p --cwd"
# Programs that start another: their subcommands that do so, and their options that take a value.
_LAUNCHERS = {
    "python": ("", "-W -X"),
    "node": ("", "-r --require --import --loader"),
    "env": ("", "-u --unset -C --chdir"),
    "uv": ("tool run", _UV_OPTIONS),
    "uvx": ("", _UV_OPTIONS),
    "pipx": ("run", "--spec --python"),
    "pixi": ("run exec", "-e --environment --manifest-path -s --spec"),
    "deno": ("run task serve", "-c --config"),
    "bundle": ("exec", ""),
    **dict.fromkeys(["poetry", "pdm", "hatch", "pipenv"], ("run", "-C -P -p --directory")),
    **dict.fromkeys(["conda", "mamba", "micromamba"], ("run", _CONDA_OPTIONS)),
    **dict.fromkeys(["npx", "pnpx", "bunx"], ("", _NPM_OPTIONS)),
    **dict.fromkeys(["npm", "pnpm", "yarn", "bun"], ("run exec dlx x", _NPM_OPTIONS)),
}
# Every project has these scripts, so the project's folder says more.
_COMMON_SCRIPTS = ("dev", "start", "serve", "preview")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "deno", "pixi", "pdm", "hatch")
_SHELLS = ("sh", "bash", "zsh", "dash")
_VERSION_OR_EXTENSION = re.compile(r"(?<=.)(@|==|\[).*|\.(py|[cm]?[jt]s)$|(?<=^python)[\d.]+t?$")


def default_name(command: Sequence[str]) -> str:
    program = _VERSION_OR_EXTENSION.sub("", os.path.basename(command[0]))
    started = _started_by(program, list(command[1:]))
    if not started:
        return name_from(program)
    if started[0] in _COMMON_SCRIPTS and program in _SCRIPT_RUNNERS:
        return name_from(os.path.basename(os.getcwd()))
    return default_name(started)


def is_hostlatch(command: Sequence[str], subcommand: str) -> bool:
    return default_name(command) == "hostlatch" and any(
        os.path.basename(word) == "hostlatch" and following == subcommand
        for word, following in pairwise(command)
    )


def _started_by(program: str, words: list[str]) -> list[str]:
    if program in _SHELLS and words[:1] == ["-c"]:
        with suppress(ValueError, IndexError):
            script = shlex.split(words[1])
            if not re.search(r"[;&|$`(\n]", words[1]):
                return script[1:] if script[0] == "exec" else script
    if program not in _LAUNCHERS or (
        program in ("python", "node") and words[:1] in (["-c"], ["-e"])
    ):
        return []
    subcommands, options_with_value = map(str.split, _LAUNCHERS[program])
    while words:
        if words[0] in options_with_value:
            del words[:2]
        elif words[0] in subcommands or re.match(r"-|\w+=(?!=)", words[0]):
            del words[0]
        else:
            break
    return words
