"""Runs a model that is being edited, without writing it first."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeAlias

from shapewright.edits.editor import ModelEditor
from shapewright.engine.inference import Inference

Outputs: TypeAlias = dict[str, Any]


class Runner(Protocol):
    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]: ...


class Runtime(Protocol):
    """A format's `running` module."""

    NAME: str

    @property
    def Runner(self) -> Callable[..., Runner]:  # noqa: N802 - a class
        """Takes a file, its inference and the tensors to fetch; then as `Runnable` calls it."""

    def fetchable(self, inference: Inference) -> Sequence[str]: ...


class Runnable:
    """The editor's model as it is now. It loads on the first run, which may raise
    `RuntimeRefusedError`.

    Variables that start at random get the values that they have in `like`. With `as_user`, the
    whole file is loaded with the runtime's default options; otherwise its nodes run as they stand.
    """

    def __init__(
        self,
        runtime: Runtime,
        editor: ModelEditor,
        like: Runnable | None = None,
        *,
        as_user: bool = False,
    ) -> None:
        self.editor = editor.copy()
        self.inference = self.editor.infer()
        self._runtime, self._like, self._as_user = runtime, like, as_user

    @cached_property
    def _runner(self) -> Runner:
        document, fetched = self.editor.document, [*dict.fromkeys(self.inference.outputs.values())]
        like = self._like and self._like._runner
        return self._runtime.Runner(
            document, self.inference, fetched, like, is_edited=True, as_user=self._as_user
        )

    @cached_property
    def as_user(self) -> Runnable:
        return Runnable(self._runtime, self.editor, self, as_user=True)

    def run(self, feeds: Mapping[str, Any]) -> Outputs:
        """Gives the outputs by the names that users know. Feeds for other inputs are left aside."""
        found = self._runner.run({name: feeds[name] for name in self.inference.inputs})
        return {key: found[name] for key, name in self.inference.outputs.items()}
