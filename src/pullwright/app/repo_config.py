"""The repository's config, from the side that may be trusted, under the operator's choices."""

from pullwright.app.files import read_at_most
from pullwright.app.settings import Settings
from pullwright.domain import yamlfile
from pullwright.domain.config import CONFIG_NAME, Config
from pullwright.domain.errors import ConfigError
from pullwright.domain.limits import MAX_CONFIG_BYTES
from pullwright.git.objects import Tree, absent_error


def load_config(tree: Tree | None, settings: Settings, name: str = CONFIG_NAME) -> Config:
    if settings.config:
        data, name = read_at_most(settings.config, MAX_CONFIG_BYTES), str(settings.config)
    else:
        data = _committed(tree, name) if tree else b""
    config = yamlfile.load(Config, data, name=name)
    reviewer = settings.model or config.models.reviewer
    judge = settings.judge_model or settings.model or config.models.judge
    budgets = settings.model_dump(include={"budget_usd", "budget_tokens"}, exclude_none=True)
    models = config.models.model_copy(update={"reviewer": reviewer, "judge": judge})
    effort = config.effort.model_copy(update={"reviewer": settings.effort or config.effort.reviewer})
    return config.model_copy(update={"models": models, "effort": effort, **budgets})


def _committed(tree: Tree, name: str) -> bytes:
    if name not in tree.entries:
        return b""
    path = tree.follow(name)
    # The defaults may be laxer than the file that they would stand in for.
    if absent := [file for file in tree.absent if file in (name, path)]:
        raise absent_error(absent)
    if path is None:
        raise ConfigError(f"{name} is a link that leads out of the repository.", "Make it a file, or use --config.")
    if tree.entries[path].size > MAX_CONFIG_BYTES:
        raise yamlfile.too_large(name)
    return tree.read(path) or b""
