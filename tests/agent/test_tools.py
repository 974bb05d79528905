import json
import re
from pathlib import Path

import pytest

from mineclawd_net.agent.tools.arguments import read_call, schema_of
from mineclawd_net.agent.tools.catalog import TOOLS
from mineclawd_net.errors import UserError

BY_NAME = {tool.tool_name: tool for tool in TOOLS}
THE_MODS_TOOLS = """
    execute-command apply-instant-server-script list-server-scripts read-server-script write-server-script
    delete-server-script reload-game sync-command-tree ask-user-question list-assets upsert-asset-record
    remove-asset-record search list_mods list_commands fetch_modrinth fetch_url list-dynamic-content
    register-dynamic-item register-dynamic-block register-dynamic-fluid update-dynamic-item
    update-dynamic-block update-dynamic-fluid unregister-dynamic-content
"""


def read(name, /, **arguments):
    return read_call(BY_NAME[name], json.dumps(arguments))


def test_there_are_the_mods_25_tools():
    assert sorted(tool.tool_name for tool in TOOLS) == sorted(THE_MODS_TOOLS.split())


def test_the_manual_names_every_tool_and_argument():
    manual = (Path(__file__).parents[2] / "docs" / "tools.md").read_text("utf-8")
    quoted = set(re.findall("`([^`]+)`", manual))
    for tool in TOOLS:
        assert {tool.tool_name, *schema_of(tool).parameters["properties"]} <= quoted


@pytest.mark.parametrize("tool", TOOLS, ids=BY_NAME)
def test_schemas_use_only_what_every_provider_takes(tool):
    def check(schema):
        assert set(schema) <= {"type", "description", "properties", "required", "items", "enum"}
        assert isinstance(schema["type"], str)
        for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            check(child)

    check(schema_of(tool).parameters)


def test_a_schema_follows_from_the_fields():
    assert schema_of(BY_NAME["execute-command"]).parameters == {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "Without the slash"}},
        "required": ["command"],
    }


def test_common_slips_are_mended():
    item = read("register-dynamic-item", name=7, slot="3.9", throwable="true", glintMode=True, max_count=None)
    assert (item.name, item.slot, item.throwable, item.glint_mode) == ("7", 3, True, "true")
    assert read("ask-user-question", question="?", choices='["a", 2]').options == ["a", "2"]
    assert read_call(BY_NAME["list-assets"], " ") == read("list-assets", unknown=1)
    assert read_call(BY_NAME["list-assets"], "null") == read("list-assets")


@pytest.mark.parametrize(
    "arguments",
    ['{"command": "time set d', "time set day", '["time"]', "{}", '{"command": {}}', "[" * 10_000],
)
def test_broken_arguments_never_become_a_call(arguments):
    with pytest.raises(UserError, match="Nothing was run"):
        read_call(BY_NAME["execute-command"], arguments)
