"""What the server prints once it is ready."""

import shlex
import sys
from pathlib import Path
from shutil import which

from ..settings import address
from .plan import Access, Plan


def banner(plan: Plan, access: Access) -> str:
    settings = plan.server
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host.strip("[]"), settings.host)
    url = f"{'https' if settings.tls_cert else 'http'}://{address(host, settings.port)}"
    lines = [
        "Decisis is ready" + (", on every address of this machine." if host != settings.host else "."),
        f"  HTTP  {url}",
        f"  MCP   {url}/mcp",
        f"  gRPC  {address(host, settings.grpc_port) if settings.grpc_port else 'off'}",
        f"  Docs  {url}/docs",
        "",
        *_access(plan, access),
    ]
    return "\n".join(lines + (_things_to_try(url, access) if plan.example else []))


def _access(plan: Plan, access: Access) -> list[str]:
    if access.single_user:
        return ["Single-user mode: your own programs need no token, and other users of this machine are refused."]
    if access.token_file:
        return [
            "Every request needs a token, since this server cannot tell which user is calling.",
            "It has made an admin's token for the org `dev`. To use it:",
            f"  export DECISIS_TOKEN=$(cat {shlex.quote(str(access.token_file))})",
            'Commands send it with --url, curl takes -H "Authorization: Bearer $DECISIS_TOKEN", and a browser asks.',
        ]
    if access.has_tokens:
        return ["Every request needs a token."]
    create = "token create --org dev --role admin"
    if plan.ledger.database_url:  # which may hold a password, so it is not shown
        return [
            "Every request needs a token, and there is none yet. With the same DECISIS_DATABASE_URL, run:",
            f"  {_program()} {create}",
            "Under Docker Compose:",
            f"  docker compose exec decisis decisis {create}",
        ]
    where = f" --data-dir {shlex.quote(str(plan.ledger.data_dir))}" if plan.ledger.data_dir else ""
    return ["Every request needs a token, and there is none yet. Run:", f"  {_program()} {create}{where}"]


def _things_to_try(url: str, access: Access) -> list[str]:
    from ..example import EXAMPLE_NAMESPACE, EXAMPLE_ORG, EXAMPLE_QUERY  # it loads the whole server

    token = "" if access.single_user else ' -H "Authorization: Bearer $DECISIS_TOKEN"'
    return [
        "",
        f"An example ledger is in the namespace `{EXAMPLE_NAMESPACE}` of the org `{EXAMPLE_ORG}`. Try:",
        f"  Open {url}/ in a browser",
        f'  {_program()} precedents "{EXAMPLE_QUERY}" --namespace {EXAMPLE_NAMESPACE} --url {url}',
        f"  curl {url}/v1/decision.precedents -H 'Content-Type: application/json'{token} \\",
        f"""    -d '{{"namespace": "{EXAMPLE_NAMESPACE}", "query": "{EXAMPLE_QUERY}", "top_k": 2}}'""",
    ]


def _program() -> str:
    """As the user can type it: after `make run`, the environment is not on their PATH."""
    started_as = Path(sys.argv[0])
    return shlex.quote(sys.argv[0]) if started_as.stem == "decisis" and not which("decisis") else "decisis"
