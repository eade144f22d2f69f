"""What to tell the user when a model cannot be used: the real cause, and what mends it."""

from pullwright.llm.errors import Failure, ModelUnavailable
from pullwright.llm.spec import ModelSpec

_LOGINS = {
    "anthropic": "Check ANTHROPIC_FEDERATION_RULE_ID and the variables beside it, or ANTHROPIC_PROFILE.",
    "bedrock": "Sign in to AWS (`aws sso login`, or aws-actions/configure-aws-credentials), and set AWS_REGION.",
    "vertex": (
        "Sign in to Google Cloud (`gcloud auth application-default login`, or google-github-actions/auth), "
        "and set GOOGLE_CLOUD_PROJECT."
    ),
    "azure": "Sign in to Azure (`az login`, or azure/login), or set the resource's key.",
}
_PERMISSIONS = {
    "bedrock": (
        "Allow the role bedrock:InvokeModelWithResponseStream (on the Mantle host, bedrock-mantle:CreateInference), "
        "and check that the account has access to the model."
    ),
    "vertex": "Give the account the role Vertex AI User, and enable the API and the model in the project.",
    "azure": "Give the identity the role Cognitive Services OpenAI User on the resource, or Azure AI User for Claude.",
}
_REGIONS = {
    "bedrock": "Set AWS_REGION to a region that offers it, or name an inference profile: global.anthropic.NAME.",
    "vertex": "Set GOOGLE_CLOUD_LOCATION to `global`, or to a region that offers it.",
}
_NAMES = {
    "bedrock": "Check the model's name, and that it is offered in your AWS region.",
    "vertex": "Check the model's name, and that it is enabled in your project and region.",
    "azure": "Check the model's name: on Azure it is the name of your deployment.",
    "ollama": "Check the model's name with `ollama list`, or fetch the model with `ollama pull`.",
}


def unavailable(spec: ModelSpec, failure: Failure) -> ModelUnavailable:
    """Build the error, with a cause and a remedy for the user, that ends a model's use in this job."""
    route = spec.route
    credentials = _LOGINS[route.kind] if route.uses_login else f"Check {route.key_variable}."
    address = route.url_setting or "the provider's address"
    first_step = "Start `ollama serve`" if route.kind == "ollama" else "Try again later"
    cause, remedy = {
        "quota": ("has no quota or credit left", "Top up the account, or choose another with --model."),
        "spend_cap": (
            "has reached the spend cap that is set at its provider",
            "Raise the cap in the provider's console, or wait until it is reset.",
        ),
        "rate_limit": (
            "did not answer within its rate limit",
            "Try again later, raise the limit at the provider, or set `fallback_models`.",
        ),
        "timeout": ("took too long, twice", "Raise `model_timeout_s` in your settings."),
        "silence": ("fell silent, twice", "Raise `model_silence_s` in your settings."),
        "key": (f"refused the {'login' if route.uses_login else 'key'}", credentials),
        "login": ("could not be signed in to", credentials),
        "workspace": (
            "needs the id of a workspace that the key can use",
            "Set ANTHROPIC_WORKSPACE_ID to an id from the Console's list of workspaces.",
        ),
        "permission": (
            "needs a permission that these credentials lack",
            _PERMISSIONS.get(route.kind, "Allow the key to use this model, in the provider's console."),
        ),
        "region": (
            "is not offered in this region",
            _REGIONS.get(route.kind, "Call it from a country that the provider serves, or choose another provider."),
        ),
        "wrong_name": ("is not a model that its server knows", _NAMES.get(route.kind, "Check the model's name.")),
        "wrong_address": ("is not served at that address", f"Check {address}, and above all its path."),
        "temporary": ("did not answer", f"{first_step}, check {address}, or set `fallback_models`."),
    }.get(failure.trouble, ("rejected the request", "Run `pullwright doctor --deep`, or choose another with --model."))
    trouble = "login" if failure.trouble == "key" and route.uses_login else failure.trouble
    return ModelUnavailable(f"{spec} {cause} ({failure.words})", remedy, trouble)


def how_to_set_a_price(spec: ModelSpec) -> str:
    """Return a note that tells the operator how to set the price of a model that is not in the price list."""
    example = f'models: {{"{spec}": {{price: {{input: 2, output: 10}}}}}}'
    return (
        f"{spec} is not in the price list, so it was held to the budget at the dearest price of its kind. "
        f"To set its real price, in dollars for a million tokens, write `{example}` in the operator's settings."
    )
