"""Flags as people type them: each works, or the message says what to type."""

import json

import pytest

from support.onnx_models import parse


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("check", "MODEL", "--dim", "batch=1", "width=8"), "'width=8' follows no option"),
        (("check", "MODEL", "--dim", "width=1-256"), "Write a range as width=1..256."),
        (("check", "MODEL", "--dim", "width=1:256"), "Write a range as width=1..256."),
        (("check", "MODEL", "--dim", "nonzero_1=1..5"), "so it takes no range"),
        (("MODEL", "check"), "The command comes first"),
        (("export", "MODEL"), "trtexec, triton. See"),
        (("set", "MODEL", "--dry-run", "--dim", "batch=n"), "(batch, width). To free, resize"),
    ],
)
def test_wrong_usage_says_what_to_type(cli, model, arguments, advice):
    done = cli(*(model if word == "MODEL" else word for word in arguments), status=2)
    assert advice in done.stderr
    assert not done.stdout


def test_an_input_without_its_shape_is_wrong_usage(cli, save):
    path = save(parse("g (float[n, 3] image) => (y) { y = Neg(image) }"))
    assert "Give a shape for image" in cli("check", path, "--input", "image", status=2).stderr


def test_help_is_a_command(cli):
    assert cli("help", "set").stdout == cli("set", "--help").stdout


def test_the_screen_comes_as_json_too(cli, model):
    whole = json.loads(cli("shapes", model, "--json").stdout)
    del whole["tensors"]
    assert json.loads(cli(model, "--json").stdout) == whole


def test_an_empty_table_says_what_would_match(cli, model):
    assert "try '*wic*'" in cli("shapes", model, "--match", "wic").stderr
    assert "are: Concat, Split, NonZero." in cli("shapes", model, "--op", "Conv").stderr
    found = json.loads(cli("shapes", model, "--op", "concat,NON_ZERO", "--json").stdout)
    assert [*found["tensors"]] == ["twice", "found"]


def test_a_refusal_names_the_input_that_was_left_fixed(cli, save):
    path = save(parse("g (float[1, 16] ids, float[1, 16] mask) => (y) { y = Add(ids, mask) }"))
    done = cli("set", path, "--input", "ids=1,length", "--dry-run", status=1)
    assert "add --input mask=1,length." in done.stderr
    cli("set", path, "--input", "ids=1,length", "--input", "mask=1,length", "--dry-run")
