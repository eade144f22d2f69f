"""The clouds' credential chains. Each library is an extra, and is imported only when its chain is used."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable

from pullwright.llm.errors import Failure
from pullwright.llm.spec import Route

# Returns a token that is valid now. It is asked before each request, since tokens expire.
Token = Callable[[], Awaitable[str]]


def google_login(route: Route) -> tuple[Token | None, str]:
    """Return Google's default credentials, unless the route has a token of its own, and the project."""
    token, project = (None, None) if route.api_key else _google_default()
    if not (project := route.project or project):
        raise Failure("login", "the credentials name no project", maybe_billed=False)
    return token, project


def _google_default() -> tuple[Token, str | None]:
    """Return a source of tokens for Google's default credentials, and the project that they name."""
    import google.auth
    from google.auth.transport.requests import Request

    credentials, project = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    refreshing = threading.Lock()

    def token() -> str:
        with refreshing:
            if not credentials.valid:
                credentials.refresh(Request())
            return str(credentials.token)

    return lambda: asyncio.to_thread(token), project or credentials.quota_project_id


def azure_login() -> Token:
    """Return a source of tokens for Azure's default credentials."""
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    token = get_bearer_token_provider(DefaultAzureCredential(), "https://ai.azure.com/.default")
    return lambda: asyncio.to_thread(token)


def aws_region(route: Route) -> str:
    """Return the region of the variables, or else that of the AWS profile."""
    import botocore.session

    region = route.region or botocore.session.Session().get_config_variable("region")
    if not region:
        raise Failure("login", "no AWS region is set", maybe_billed=False)
    return str(region)


def headers_from_variable(variable: str) -> list[str]:
    """Return the names of the headers that an SDK adds from a variable to every client, whatever its address."""
    return [line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n") if ":" in line]
