"""Passes if Microsoft Graph lets this app read one mailbox's inbox. It prints nothing."""

import base64
import json
import os
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

env = os.environ
# GRAPH_SECRET is a placeholder. OpenShell swaps it inside the Basic header, on the way to Microsoft's login host.
login = base64.b64encode(f"{env['GRAPH_CLIENT']}:{env['GRAPH_SECRET']}".encode()).decode()
grant = Request(
    f"https://login.microsoftonline.com/{env['GRAPH_TENANT']}/oauth2/v2.0/token",
    data=urlencode({"grant_type": "client_credentials", "scope": "https://graph.microsoft.com/.default"}).encode(),
    headers={"Authorization": f"Basic {login}"},
)
token = json.load(urlopen(grant, timeout=10))["access_token"]

inbox = f"https://graph.microsoft.com/v1.0/users/{quote(env['GRAPH_MAILBOX'])}/mailFolders/inbox"
urlopen(Request(inbox, headers={"Authorization": f"Bearer {token}"}), timeout=10)
