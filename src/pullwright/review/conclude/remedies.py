"""Says what can be done about a shortfall, in terms of the settings that each entrance really has."""

from dataclasses import dataclass
from typing import Literal

from pullwright.review.work import Reason

Entrance = Literal["cli", "backtest", "action", "server", "mcp"]

_ACTION = {
    Reason.NO_MODEL: "Set the input `anthropic-api-key`, or `model` with `openai-api-key` or `base-url`.",
    Reason.WINDOW: "Raise the context length of the model's server, or choose another with the input `model`.",
    Reason.UNUSABLE_REPLY: "Choose a stronger model with the input `model`.",
    Reason.KEY_REFUSED: "Check the input `anthropic-api-key` or `openai-api-key`, or the key in the step's `env`.",
    Reason.REFUSAL: "Ask for a review again, or choose another model with the input `model`.",
    Reason.NO_QUOTA: "Top up the account or raise its spend cap, or choose another provider with the input `model`.",
    Reason.MODEL_TIMEOUT: "Run the job again, or choose a quicker model with the input `model`.",
    Reason.MODEL_UNAVAILABLE: "Run the job again later, or check the inputs `model` and `base-url`.",
    Reason.NO_SANDBOX: "Use a Linux runner that allows bubblewrap, or set the input `sandbox` to `none`.",
    Reason.SETUP_NOT_ALLOWED: "Set the input `setup` to `auto`, or set `tests.setup`.",
}
_SERVER = {
    Reason.NO_MODEL: "The server's operator can set ANTHROPIC_API_KEY, or another key and the account's `model`.",
    Reason.WINDOW: "The server's operator can raise the model's context length, or change the account's `model`.",
    Reason.UNUSABLE_REPLY: "The server's operator can set a stronger `model` for the account.",
    Reason.KEY_REFUSED: "The server's operator can check the provider's key, such as ANTHROPIC_API_KEY.",
    Reason.REFUSAL: "Ask for a review again. The server's operator can set `fallback_models`.",
    Reason.NO_QUOTA: "The server's operator can top up the account or raise its spend cap, or set another `model`.",
    Reason.MODEL_TIMEOUT: "The server's operator can raise `model_timeout_s` or `model_silence_s`.",
    Reason.MODEL_UNAVAILABLE: "Ask for a review again later. The server's operator can set `fallback_models`.",
    Reason.NO_SANDBOX: "The server's operator can install bubblewrap, or set `sandbox: none`.",
    Reason.SETUP_NOT_ALLOWED: "Set `tests.setup`, or have the server's operator set `setup: auto`.",
}
_ASK_YOUR_USER = "You cannot change this. Tell your user, who can"
_MCP = {
    Reason.NO_MODEL: f"{_ASK_YOUR_USER} give this server ANTHROPIC_API_KEY, or set `model` in their settings.",
    Reason.WINDOW: f"{_ASK_YOUR_USER} raise the model's context length, or set another `model`.",
    Reason.UNUSABLE_REPLY: f"{_ASK_YOUR_USER} set a stronger `model`.",
    Reason.KEY_REFUSED: f"{_ASK_YOUR_USER} check the provider's key with `pullwright doctor`.",
    Reason.REFUSAL: "Ask for the review again. Your user can set `fallback_models`.",
    Reason.NO_QUOTA: f"{_ASK_YOUR_USER} top up the account, or set another `model`.",
    Reason.MODEL_TIMEOUT: "Ask for the review again. Your user can raise `model_timeout_s` or `model_silence_s`.",
    Reason.MODEL_UNAVAILABLE: "Ask for the review again later. Your user can check the model with `pullwright doctor`.",
    Reason.NO_SANDBOX: f"{_ASK_YOUR_USER} install bubblewrap.",
    Reason.SETUP_NOT_ALLOWED: f"{_ASK_YOUR_USER} install the dependencies, or put `setup: auto` in their settings.",
}
_BY_ENTRANCE = {"action": _ACTION, "server": _SERVER, "mcp": _MCP}
_BUDGET_KEYS = {Reason.BUDGET: "budget_usd", Reason.TOKEN_BUDGET: "budget_tokens"}


@dataclass(frozen=True, kw_only=True)
class Remedies:
    """Chooses the remedies to show at one entrance, such as the command line or the Action.

    `set_by_operator` holds the config keys that the operator's settings override.
    """

    entrance: Entrance
    set_by_operator: frozenset[str] = frozenset()

    def of(self, reason: Reason, on_the_command_line: str) -> str:
        """Return the remedy to show for a reason.

        `on_the_command_line` is the remedy that the stage wrote, which names options and config keys. It is shown
        unless this entrance has its own.
        """
        if reason not in _BUDGET_KEYS:
            return _BY_ENTRANCE.get(self.entrance, {}).get(reason, on_the_command_line)
        key = _BUDGET_KEYS[reason]
        if self.entrance == "mcp":
            caps = f"`{key}` on the default branch, or `mcp_budget_usd` or `mcp_daily_budget_usd` in their settings"
            return f"{_ASK_YOUR_USER} raise {caps}."
        where = "the operator's settings" if key in self.set_by_operator else "the repository's config"
        if self.entrance == "cli" and reason is Reason.BUDGET:
            return "Raise --budget, or review the change in parts."
        daily = " If the day's budget is spent, the operator can raise `daily_budget_usd`."
        return f"Raise `{key}` in {where}." + (daily if self.entrance == "server" else "")
