"""The JSON Schema must agree with the program."""

import copy
import json
import subprocess

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import PIPELINES, PROGRAM, ROOT


def load(text):
    """As YAML 1.2, which editors read. In 1.1 the key `on` is a boolean."""
    return YAML(typ="safe", pure=True).load(text)


def validator_of(*options):
    schema = json.loads(subprocess.check_output([PROGRAM, "schema", *options]))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.fixture(scope="module")
def validator():
    return validator_of()


JETS = load((PIPELINES / "jets.yaml").read_text())


def changed(path, text):
    """jets.yaml with this value at a path such as stages/0/size."""
    pipeline = place = copy.deepcopy(JETS)
    *parents, last = [int(key) if key.isdigit() else key for key in path.split("/")]
    for key in parents:
        place = place[key] if isinstance(key, int) else place.setdefault(key, {})
    place[last] = load(text)
    return pipeline


@pytest.mark.parametrize(
    "path", [*sorted(PIPELINES.glob("*.yaml")), ROOT / "stages/plugins/example/clip.yaml"], ids=str
)
def test_shipped_pipelines_are_valid(validator, path):
    validator.validate(load(path.read_text()))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("stages/1/above", "'6e1 GeV'"),
        ("stages/1/above", "'240'"),
        ("stages/1/above", "-.5"),
        ("stages/1/above", "${LEVEL:-60} GeV"),
        ("stages/1/type", "${TYPE:-max_find}"),
        ("stages/1/name", "5"),
        ("stages/1/span", "all"),
        ("stages/1/count", "'1_0'"),
        ("stages/1/publish", "'yes'"),
        ("stages/1/budget", "50 µs"),
        ("stages/1/device", "${DEVICE:-cpu}"),
        ("stages/1", "{type: threshold, above: 1, holdoff: '+3'}"),
        ("source/frames", "1e3"),
        ("source/rate", "10kHz"),
        ("source/rate", "0.5"),
        ("run", "null"),
        ("sinks", "null"),
        ("sinks", "[{type: file, path: '-'}]"),
    ],
)
def test_what_the_program_accepts_is_valid(sluice, validator, path, text):
    pipeline = changed(path, text)
    sluice("check", sluice.write("a.yaml", json.dumps(pipeline, ensure_ascii=False)), "--device=cpu")
    validator.validate(pipeline)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("stage", "[]"),
        ("stages", "{type: max_find}"),
        ("stages/1/type", "maxfind"),
        ("stages/1/abov", "3"),
        ("stages/1/above", "high"),
        ("stages/1/above", "'1,5'"),
        ("stages/1/count", "0"),
        ("stages/1/count", "1.5"),
        ("stages/1/budget", "200"),
        ("stages/1/publish", "maybe"),
        ("stages/1", "{above: 3}"),
        ("stages/1", "{type: menu, lines: {one: {all: [{abov: 3}]}}}"),
        ("stages/0", "{type: window_sum}"),
        ("stages/0/size", "5"),
        ("source/dtype", "float"),
        ("source/shape", "78"),
        ("source/axes/1/wraps", "true"),
        ("source/scale/units", "GeV"),
        ("source/rate", "10 ms"),
        ("sinks", "[{type: file}]"),
        ("sinks", "[{type: threshold}]"),
        ("run/device", "cuda"),
        ("run/slots", "1"),
        ("farm/stages", "[{type: coincidenc}]"),
    ],
)
def test_what_the_program_refuses_is_invalid(sluice, validator, path, text):
    pipeline = changed(path, text)
    sluice("check", sluice.pipeline_file(pipeline), status=2)
    assert not validator.is_valid(pipeline)


def test_a_source_may_leave_to_input_what_that_gives(validator):
    validator.validate({"stages": JETS["stages"]})
    validator.validate({"source": {"axes": ["time", "eta", "phi"]}})
    assert not validator.is_valid({"source": {"axis": ["time"]}})


def test_a_plugins_keys_are_checked_once_it_is_named(validator):
    pipeline = load((PIPELINES / "milkyway.yaml").read_text())
    with_plugin = validator_of("--plugin=milkyway")
    with_plugin.validate(pipeline)
    pipeline["stages"][0]["edition"] = 2011
    with_plugin.validate(pipeline)
    pipeline["stages"][0]["precision"] = "half"
    assert (validator.is_valid(pipeline), with_plugin.is_valid(pipeline)) == (True, False)


def test_no_key_has_a_type_that_the_schema_does_not_know(validator):
    """Such a key would have a description, and accept anything."""

    def parts(schema):
        children = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
        return [schema, *(part for child in children for part in parts(child))]

    records = [
        part["properties"] for part in parts(validator.schema) if isinstance(part, dict) and "properties" in part
    ]
    keys = [
        (key, value)
        for record in records
        for key, value in record.items()
        if value is not True and "description" in value
    ]
    assert len(keys) > 300
    assert [key for key, value in keys if key != "type" and (len(value) == 1 or {} in parts(value))] == []
