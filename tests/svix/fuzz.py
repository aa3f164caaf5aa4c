"""Runs Schemathesis over Svix's document, and checks that it got through to every operation."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scene import DEV

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
APP = "/api/v1/app/{app_id}"


def amended(document: Any) -> Any:
    """The document with the differences that docs/reference/svix.md lists, and no others."""

    def replies(method: str, path: str) -> Any:
        return document["paths"][path][method]["responses"]

    key = replies("get", f"{APP}/endpoint/{{endpoint_id}}/secret")["200"]
    replies("post", f"{APP}/endpoint/{{endpoint_id}}/secret/rotate")["200"] = key
    # It names no success for these.
    for method, path in [
        ("delete", f"{APP}/msg/{{msg_id}}/content"),
        ("delete", f"{APP}/msg/{{msg_id}}/attempt/{{attempt_id}}/content"),
        ("head", "/api/v1/health"),
    ]:
        replies(method, path)["204"] = {"description": "Done"}
    # Four operations leave out the parameter that their path has, and could not be called at all.
    (app_id,) = [it for it in document["paths"][APP]["put"]["parameters"] if it["name"] == "app_id"]
    for method, path in [("get", APP), ("patch", APP), ("delete", APP), ("get", f"{APP}/msg")]:
        document["paths"][path][method].setdefault("parameters", []).append(app_id)
    return document


def main() -> str | int:
    document = amended(json.loads(Path(os.environ["ULAK_SAMPLES"], "svix/openapi.json").read_text()))
    with tempfile.TemporaryDirectory() as folder:
        succeeded, here = Path(folder, "succeeded"), Path(__file__).resolve().parent
        Path(folder, "svix.json").write_text(json.dumps(document))
        environment = {"SCHEMATHESIS_HOOKS": "steer", "PYTHONPATH": str(here), "SUCCEEDED": str(succeeded)}
        command = [
            *("schemathesis", "run", "svix.json", "--url", DEV["api_url"], "--checks", CHECKS),
            *("--header", f"Authorization: Bearer {DEV['api_key']}", "--request-timeout", "120"),
            *("--max-examples", "15", "--seed", "1", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--warnings", "off", *sys.argv[1:]),
        ]
        if status := subprocess.run(command, cwd=folder, env=os.environ | environment).returncode:
            return status
        reached = set(succeeded.read_text().splitlines())
    operations = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    if missed := sorted(operations - reached):
        return "These never answered 2xx, so their replies are unchecked; see scene.py:\n" + "\n".join(missed)
    print(f"All {len(operations)} operations answered 2xx at least once.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
