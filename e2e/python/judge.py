"""Reads userdata with the real cloud-init, and reports what it would do. Nothing is run.

Takes a JSON list of userdata on stdin, and prints a JSON list of verdicts.
"""

from __future__ import annotations

import base64
import json
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from cloudinit import handlers, helpers, user_data, util
from cloudinit.config import cc_write_files, schema
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.handlers.shell_script import ShellScriptPartHandler
from cloudinit.settings import PER_INSTANCE


def written_files(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    written: list[dict[str, Any]] = []

    def write(path: str, content: str | bytes, omode: str, mode: int, **_: object) -> None:
        encoded = base64.b64encode(util.encode_text(content)).decode()
        written.append({"path": path, "base64": encoded, "mode": mode, "append": omode == "ab"})

    def chown(_path: str, user: str | None, group: str | None) -> None:
        written[-1]["owner"] = [user, group]

    with mock.patch.object(util, "write_file", write), mock.patch.object(util, "chownbyname", chown):
        for entry in entries:
            cc_write_files.write_files("judge", [entry], "root:root")
            written[-1]["defer"] = util.get_cfg_option_bool(entry, "defer")
    return written


def schema_errors(config: dict[str, Any]) -> list[str]:
    try:
        schema.validate_cloudconfig_schema(config, schema.get_schema(), strict=True)
    except schema.SchemaValidationError as error:
        return [str(error)]
    return []


def judge(userdata: str, directory: Path) -> dict[str, Any]:
    paths = helpers.Paths(
        {"cloud_dir": str(directory), "run_dir": str(directory)}, mock.Mock(get_instance_id=lambda: "i")
    )
    message = user_data.UserDataProcessor(paths).process(userdata.encode())
    registered = helpers.ContentHandlers()
    part_handlers = [CloudConfigPartHandler(paths), ShellScriptPartHandler(paths)]
    for handler in part_handlers:
        registered.register(handler)
        handlers.call_begin(handler, None, PER_INSTANCE)
    state = {"handlers": registered, "data": None, "frequency": PER_INSTANCE, "handlercount": 0, "excluded": []}
    handlers.walk(message, handlers.walker_callback, data=state)
    for handler in part_handlers:
        handlers.call_end(handler, None, PER_INSTANCE)

    config = util.load_yaml(util.load_file(paths.get_ipath("cloud_config"), quiet=True), default={})
    parts = [part for part in message.walk() if not part.is_multipart()]
    node_configs = [part for part in parts if part.get_content_type() == "application/node.eks.aws"]
    return {
        "config": config,
        "schemaErrors": schema_errors(config),
        "files": written_files(config.get("write_files", [])),
        "scripts": [path.read_bytes().decode() for path in sorted(Path(paths.get_ipath_cur("scripts")).glob("*"))],
        "nodeConfigs": [util.load_yaml(util.fully_decoded_payload(part)) for part in node_configs],
    }


def main() -> None:
    # Without jsonschema, validation passes everything.
    if not schema_errors({"ntp": {"enabled": "perhaps"}}):
        sys.exit("cloud-init's schema check is not working")
    verdicts = []
    for userdata in json.load(sys.stdin):
        with tempfile.TemporaryDirectory() as directory:
            verdicts.append(judge(userdata, Path(directory)))
    json.dump(verdicts, sys.stdout)


if __name__ == "__main__":
    main()
