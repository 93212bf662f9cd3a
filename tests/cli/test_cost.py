import json
import re
from pathlib import Path

from support.decoders import decoder


def test_cost(cli, model):
    printed = cli("cost", model).stdout
    assert printed.startswith("Cost at batch=1, width=256\n")
    assert re.search(r"Peak activation memory +at most \d", printed)
    assert re.search(r"found +at most \d.*\n +twice +\d", printed)
    assert "Not counted as multiply-accumulates: Concat, Split, NonZero." in printed
    assert json.loads(cli("cost", model, "--json", "--input", "1,3,2").stdout)["peak_bytes"] == {
        "formula": 216,  # the input, both halves, and at most 3 x 6 coordinates
        "at_sample": 216,
        "is_exact": False,
        "bound": "at most",
    }
    assert "width=3 does not run" in cli("cost", model, "--dim", "width=3", status=1).stderr


def test_a_report_names_no_folder_and_never_replaces_a_model(cli, model, tmp_path):
    cli("report", model, "-o", "page.html")
    assert tmp_path.name not in (tmp_path / "page.html").read_text()
    before = Path(model).read_bytes()
    assert "a model's name" in cli("report", model, "-o", model, status=1).stderr
    assert Path(model).read_bytes() == before


def test_a_budget(cli, save):
    model = save(decoder())
    sizes = "--dim", "total=past+sequence,sequence=1", "--input", "past_key_values.*=-1,2,27,8"
    words = "cost", model, *sizes, "--dim", "batch=1..256", "--memory"
    printed = cli(*words, "200kB").stdout
    batch = json.loads(cli(*words, "200kB", "--json").stdout)["largest"]["batch"]
    assert printed.startswith(f"Largest in 200 kB: batch={batch}, ")
    assert re.search(r"Each token .* 128\*batch\n(.*\n){2} +Longest context +64", printed)
    assert cli(*words, "1kB", status=1).stdout.startswith("No size in the range fits in 1 kB")
