"""The messages and enums of TensorFlow's schema. Each class is made when it is first used."""

from shapewright.messages._classes import export as _export

__all__, __getattr__, __dir__ = _export("tensorflow")
