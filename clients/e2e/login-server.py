"""The official Python SDK as an MCP server and its own authorization server, which requires a scope.

Its arguments are a port, and the redirect address of the client `mine`, which is registered already.
"""

import secrets
import sys
import time

from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

port, redirect = sys.argv[1:]
mine = OAuthClientInformationFull(
    client_id="mine",
    client_secret="made-up",
    token_endpoint_auth_method="client_secret_basic",
    redirect_uris=[redirect],
    scope="notes",
)


class Provider:
    """Agrees to every login at once."""

    def __init__(self):
        self.clients, self.codes, self.tokens = {"mine": mine}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        details = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, scopes=params.scopes or [], expires_at=time.time() + 60, **details
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_hex()
        self.tokens[token] = AccessToken(
            token=token, client_id=client.client_id, scopes=code.scopes, resource=code.resource
        )
        return OAuthToken(access_token=token)

    async def load_access_token(self, token):
        return self.tokens.get(token)


origin = f"http://127.0.0.1:{port}"
settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    required_scopes=["notes"],
    validate_token_resource=True,
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["notes", "other"]),
)
server = MCPServer("notes", auth_server_provider=Provider(), auth=settings)
server.tool("hello")(lambda: "logged in")
server.run("streamable-http", host="127.0.0.1", port=int(port))
