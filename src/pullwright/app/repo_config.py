"""Loading the config in force: the repository's file from a trusted tree, what it extends, and the operator's flags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pullwright.app.files import read_at_most
from pullwright.app.settings import Settings
from pullwright.domain.configuration import yamlfile
from pullwright.domain.configuration.layers import Layer, merged
from pullwright.domain.configuration.schema import CONFIG_NAME, Config, ConfigAddress, parse_extends
from pullwright.domain.errors import ConfigError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.git.objects import Tree, absent_error

# Reads a file on another repository's default branch. It raises ConfigError if that repository may not be used.
ReadShared = Callable[[str, str], bytes | None]

_MOST_FILES = 10
_OPERATOR = "your flags or settings"


@dataclass(frozen=True, kw_only=True)
class ConfigFiles:
    """Where config files are read from. Both readers return None for a file that is not there."""

    read_own: Callable[[str], bytes | None]
    read_shared: ReadShared

    def read(self, address: ConfigAddress) -> bytes | None:
        return self.read_shared(*address) if address.repository else self.read_own(address.path)


def load_config(tree: Tree, settings: Settings, read_shared: ReadShared, name: str = CONFIG_NAME) -> Config:
    """Return the config in force for a trusted tree."""
    return merged(load_layers(tree, settings, read_shared, name))


def load_layers(tree: Tree, settings: Settings, read_shared: ReadShared, name: str = CONFIG_NAME) -> list[Layer]:
    """Return the sources of the config in force. The farthest file comes first, and the operator's choices last."""
    files = ConfigFiles(read_own=partial(_read_from_tree, tree), read_shared=read_shared)
    nearest = _operators_file(settings) or own_layer(files, name)
    return [*reversed(list(with_extended(nearest, files))), _operators_choices(settings)]


def config_without_repository(settings: Settings) -> Config:
    """Return the config for work that is about no repository, where there is nothing to extend."""
    return merged(list(filter(None, (_operators_file(settings), _operators_choices(settings)))))


def own_layer(files: ConfigFiles, name: str) -> Layer:
    """Read the repository's own config file, which need not exist."""
    return _parse_layer(files.read_own(name) or b"", source=name, own_path=name)


def with_extended(layer: Layer, files: ConfigFiles) -> Iterator[Layer]:
    """Yield a layer, then the one that it extends, and so on. Raises ConfigError for a cycle or a missing file."""
    chain = [ConfigAddress("", layer.source)]
    yield layer
    while extends := layer.values.get("extends"):
        named = parse_extends(extends)
        address = ConfigAddress(named.repository or chain[-1].repository, named.path)
        path_so_far = " extends ".join(map(str, [*chain, address]))
        if address in chain:
            raise ConfigError(f"The config files form a cycle: {path_so_far}.", "Remove one `extends`.")
        if len(chain) == _MOST_FILES:
            raise ConfigError(f"A config may come from at most {_MOST_FILES} files: {path_so_far}.", "Join some.")
        if (data := files.read(address)) is None:
            where = "its default branch" if address.repository else "the commit that the config is read from"
            raise ConfigError(
                f"{layer.source} extends {address}, and there is no such file in {where}.",
                "Check the path, which starts at the repository's root, and commit the file there.",
            )
        layer = _parse_layer(data, source=str(address), own_path=None if address.repository else address.path)
        chain.append(address)
        yield layer


def _parse_layer(data: bytes, *, source: str, own_path: str | None) -> Layer:
    """Parse and validate one config file."""
    values = yamlfile.load(Config, data, name=source).model_dump(exclude_unset=True)
    return Layer(source=source, values=values, own_path=own_path)


def _operators_file(settings: Settings) -> Layer | None:
    """Read the file that `--config` names, which replaces the repository's own. Return None if there is none."""
    if not settings.config:
        return None
    return _parse_layer(read_at_most(settings.config, MAX_CONFIG_BYTES), source=str(settings.config), own_path=None)


def _operators_choices(settings: Settings) -> Layer:
    """Return the models, effort and budgets that the operator's flags or settings override."""
    models = {"reviewer": settings.model, "judge": settings.judge_model or settings.model}
    values: dict[str, Any] = settings.model_dump(include={"budget_usd", "budget_tokens"}, exclude_none=True)
    if chosen := {role: model for role, model in models.items() if model}:
        values["models"] = chosen
    if settings.effort:
        values["effort"] = {"reviewer": settings.effort}
    return Layer(source=_OPERATOR, values=values)


def _read_from_tree(tree: Tree, name: str) -> bytes | None:
    """Read a config file from a tree, following a link. Return None if the tree has no such file."""
    if name not in tree.entries:
        return None
    path = tree.follow(name)
    # The defaults may be laxer than the file that they would stand in for.
    if absent := [file for file in tree.absent if file in (name, path)]:
        raise absent_error(absent)
    if path is None:
        raise ConfigError(f"{name} is a link that leads out of the repository.", "Make it a file, or use --config.")
    if tree.entries[path].size > MAX_CONFIG_BYTES:
        raise yamlfile.too_large(name)
    return tree.read(path)
