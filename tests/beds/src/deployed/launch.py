"""Runs ministack until standard input closes, which it does however the parent ends."""

import asyncio
import http.client
import os
import re
import signal
import sys
import threading
import urllib.parse

import ministack.app
from ministack.core import iam_actions

# Clients have one endpoint for each of these services, and member accounts are in the simulator.
# It issued the keys that start like this, so their requests go on to it.
MEMBER_REQUEST = re.compile(rb"Credential=ASIASIM\w+/\d+/[\w-]+/(account|iam|sqs|sns)/")
SIMULATOR = os.environ.get("AWS_ENDPOINT_URL_STS")
serve_hub = ministack.app.app
guess_resource = iam_actions.extract_resource_arn


def ask_simulator(headers, body):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(SIMULATOR).netloc, timeout=60)
    try:
        connection.request("POST", "/", body, headers)
        reply = connection.getresponse()
        kept = [(name.encode(), value.encode()) for name, value in reply.getheaders() if name != "connection"]
        return reply.status, kept, reply.read()
    finally:
        connection.close()


async def route(scope, receive, send):
    headers = dict(scope.get("headers", []))
    if not (SIMULATOR and MEMBER_REQUEST.search(headers.get(b"authorization", b""))):
        return await serve_hub(scope, receive, send)
    body, more = b"", True
    while more:
        part = await receive()
        body, more = body + part.get("body", b""), part.get("more_body")
    headers = {name.decode(): value for name, value in headers.items()}
    status, headers, body = await asyncio.to_thread(ask_simulator, headers, body)
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def resource_of(service, method, path, headers, *more, **named):
    """AWS authorizes DescribeEventBus on the bus. ministack takes the bus's name for a rule's."""
    arn = guess_resource(service, method, path, headers, *more, **named)
    is_of_a_bus = headers.get("x-amz-target", "").endswith(".DescribeEventBus")
    return arn.replace(":rule/default/", ":event-bus/") if is_of_a_bus else arn


def end_with_parent():
    sys.stdin.read()
    # The parent made this a process group of its own, so this takes the Lambda workers along.
    os.killpg(os.getpid(), signal.SIGKILL)


threading.Thread(target=end_with_parent, daemon=True).start()
ministack.app.app = route
iam_actions.extract_resource_arn = resource_of
ministack.app.main()
