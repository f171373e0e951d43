"""Settings that can gain a field without changing the files and keys of those that do not use it."""

from typing import Any, ClassVar

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer


class Extended(BaseModel, frozen=True):
    """A finished training is known by a hash of its settings, so a new key would have it trained again."""

    optional_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that are written only where they differ from their defaults."""

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, write: SerializerFunctionWrapHandler) -> Any:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in write(self).items()
            if name not in self.optional_keys or value != fields[name].default
        }
