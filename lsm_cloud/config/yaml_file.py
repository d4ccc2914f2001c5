"""Read a study's YAML file, and refuse one that would lose a key or never finish loading."""

import re
from pathlib import Path
from typing import Any

import yaml

from lsm_cloud.errors import InputError

# A study that names 10,000 classes has 0.3 MB and 20,000 values, nested 5 deep.
MOST_BYTES = 1 << 20
MOST_VALUES = 100_000
MOST_LEVELS = 32


class _Loader(yaml.SafeLoader):
    """Counts the values as they would be with every alias written out."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._level = self._values = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}
        """For each finished node, its number of values and of levels."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self._level, before = self._level + 1, self._values
        _require(self._level <= MOST_LEVELS, f"it is nested over {MOST_LEVELS} levels deep", mark)
        node: Any = super().compose_node(parent, index)
        self._level -= 1
        if alias:
            _require(node in self._sizes, "an alias stands inside the value that it names", mark)
            self._values += self._sizes[node][0]
        else:
            self._values += 1
            levels = 1 + max((self._sizes[child][1] for child in _children(node)), default=0)
            _require(levels <= MOST_LEVELS, f"its aliases nest over {MOST_LEVELS} levels", mark)
            self._sizes[node] = self._values - before, levels
        problem = f"with its aliases written out, it has over {MOST_VALUES:,} values"
        _require(self._values <= MOST_VALUES, problem, mark)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # YAML would read the code 010 as eight and 1:30 as ninety, though 08 as text.
        if node.tag.endswith(":int") and re.fullmatch(r"[-+]?0\d+|.*:.*", str(node.value)):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (KeyError, IndexError, AttributeError, ValueError):
            problem = f"a value is no valid {node.tag.rpartition(':')[2]}; put text in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # Of a repeated key, YAML would silently keep the last.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                problem = f"the key '{key.value}' is given twice"
                # Unless it is in quotes, the code 01 is the code 1.
                name = key.value if key.style else re.sub(r"^0+(?=\d+$)", "", key.value)
                _require(name not in seen, problem, key.start_mark)
                seen.add(name)
        return super().construct_mapping(node, deep)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _require(holds: bool, problem: str, mark: Any) -> None:
    if not holds:
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from error
    if len(text) > MOST_BYTES:
        raise InputError(f"{path} has over {MOST_BYTES >> 20} MB, too much for a study's settings.")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a signed URL.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {error}") from None
