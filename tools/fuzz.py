"""Fuzzes the readers and the formula parser. Give it a folder, then any of libFuzzer's flags."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from random import Random

import atheris

# Rules and readers load on first use, which would be too late to measure their coverage.
_MEASURED = ("files", "schemas", "algebra.parsing", "formats", "engine", "rules")
with atheris.instrument_imports(include=["shapewright"]):
    import shapewright

    for module in pkgutil.walk_packages(shapewright.__path__, "shapewright."):
        if module.name.removeprefix("shapewright.").startswith(_MEASURED):
            import_module(module.name)

import mutations  # noqa: E402 - it must find the package instrumented


def try_one(data: bytes) -> None:
    mutations.exercise(data)


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    random = Random(seed)
    changed = mutations.with_fields_changed(data, random) if random.random() < 0.5 else None
    return changed[:max_size] if changed else atheris.Mutate(data, max_size)


def main(folder: str, *flags: str) -> None:
    corpus = Path(folder, "corpus")
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(mutations.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=65536", "-print_final_stats=1"]
    arguments = [sys.argv[0], str(corpus), f"-artifact_prefix={folder}/", *limits, *flags]
    atheris.Setup(arguments, try_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
