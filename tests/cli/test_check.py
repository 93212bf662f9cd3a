import json


def test_the_exit_status_says_whether_sizes_run(cli, model):
    assert "float32[2, 6, 4]" in cli("check", model, "--input", "2x3x8").stdout
    failed = cli("check", model, "--dim", "width=7", status=1).stdout
    assert failed.startswith("width=7 does not run: halve")
    assert "Nearest sizes that run: 6, 8." in failed


def test_a_range(cli, model):
    assert "2, 4, 6" in cli("check", model, "--dim", "width=1..7").stdout
    assert "none of these" in cli("check", model, "--dim", "width=7..7", status=1).stdout
    assert "take a range" in cli("show", model, "--dim", "width=1..7", status=2).stderr


def test_lint_as_json(cli, model):
    result = json.loads(cli("check", model, "--json").stdout)
    assert (result["ok"], result["findings"]) == (True, [])
    assert result["requires"][0]["condition"] == "width % 2 == 0"


def test_why_and_export(cli, model):
    assert "halve (Split)" in cli("why", model, "right").stdout
    refused = cli("export", model, "--for", "trtexec", "--dim", "batch=1,width=3..8", status=1)
    assert (refused.stdout, "width=3 does not run" in refused.stderr) == ("", True)
