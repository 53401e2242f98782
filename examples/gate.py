"""A gate for any Python program, with the standard library alone.

Usage: python3 gate.py '{"order": "A1", "amount": 80}' [RUN]
"""

import json
import os
import sys
import urllib.error
import urllib.request
import uuid


class NotApproved(Exception):
    """The call must not run. The message is fit to give to a model."""


def api(path, body=None, key=None):
    headers = {"Authorization": "Bearer " + os.environ["APPROVALBOT_TOKEN"]}
    if key:
        headers["Idempotency-Key"] = key
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["APPROVALBOT_URL"] + "/v1" + path, data, headers)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise NotApproved("approvalbot: " + json.load(error)["error"]["message"]) from None


def claim(run, call_id, name, arguments):
    """Wait for policy or a person. Return only if the call is allowed and has not run yet."""
    # With async, even a call that policy allows gets a request, which can be claimed only once.
    body = {"sessionKey": run, "async": True, "call": {"name": name, "arguments": arguments}}
    approval = api("/tools", body, key=f"{run}:{call_id}")["approval"]
    while approval["status"] == "pending":
        approval = api(f"/approvals/{approval['id']}?wait=30s")
    if approval["status"] != "allowed":
        reason = approval.get("reason") or approval.get("problem") or ""
        raise NotApproved(f"Not approved ({approval['status']}). {reason}".strip())
    if not api(f"/approvals/{approval['id']}/redeem", {"arguments": arguments})["applied"]:
        raise NotApproved("This call has already run.")


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    run = sys.argv[2] if len(sys.argv) > 2 else str(uuid.uuid4())
    try:
        claim(run, "step-1", "refund", arguments)
    except NotApproved as refusal:
        print(refusal)
    else:
        print(f"refunded {arguments['amount']} on {arguments['order']}")
