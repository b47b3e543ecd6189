"""Changes config.yaml and changes it back, keeping its comments and layout."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from guard.files import read_text
from guard.hermes.home import BadFile, dig, read_yaml
from guard.hermes.side_channels import Requirement

# Enough to undo one requirement: its path, its value, and what stood there before.
Undo = dict[str, Any]


class ConfigEdit:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 100_000
        self.config = read_yaml(file, self._yaml)
        self._text = read_text(file) if file.exists() else ""
        # A file of comments alone loads as nothing, and would lose them.
        self._preamble = self._text.rstrip() + "\n" if not self.config and "{" not in self._text else ""
        _, indent, dash_offset = load_yaml_guess_indent(self._text)
        self._yaml.indent(
            mapping=2, sequence=max(indent or 2, (dash_offset or 0) + 2), offset=dash_offset or 0
        )

    def meet(self, needed: Requirement) -> Undo:
        parent, depth = self.config, 0
        for step in needed.path[:-1]:
            if parent.get(step) is None:
                parent[step] = {}
            else:
                depth += 1
            parent = parent[step]
            if not isinstance(parent, dict):
                raise BadFile(f"{self._file}: {step} must hold names with values")
        name = needed.path[-1]
        undo = {
            "path": needed.path,
            "value": needed.value,
            "listed": needed.listed,
            "depth": depth + (name in parent),
        }
        if needed.listed is None:
            undo["before"] = parent.get(name)
            parent[name] = needed.value
        elif needed.listed:
            if parent.get(name) is None:
                parent[name] = []
            elif not isinstance(parent[name], list):
                raise BadFile(f"{self._file}: {needed.name} must be a list")
            parent[name].append(needed.value)
        else:
            parent[name][:] = [item for item in parent[name] if item != needed.value]
        return undo

    def undo(self, undo: Undo) -> None:
        """Put back what stood there, unless someone has changed the setting since."""
        path, value = undo["path"], undo["value"]
        parent = dig(self.config, *path[:-1])
        current = dig(parent, path[-1])
        if undo["listed"] is None and current == value:
            parent[path[-1]] = undo["before"]
        elif undo["listed"] is not None and isinstance(current, list):
            with suppress(ValueError):
                current.remove(value) if undo["listed"] else current.append(value)
        for length in range(len(path), undo["depth"], -1):
            holder = dig(self.config, *path[: length - 1])
            if isinstance(holder, dict) and holder.get(path[length - 1]) in (None, [], {}):
                holder.pop(path[length - 1], None)

    def render(self) -> bytes:
        stream = io.StringIO()
        self._yaml.dump(self.config, stream)
        text = (self._preamble.lstrip() + stream.getvalue()).replace("\r\n", "\n")
        return (text.replace("\n", "\r\n") if "\r\n" in self._text else text).encode()
