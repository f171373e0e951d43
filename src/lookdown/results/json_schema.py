"""The JSON Schema of results.json: `python -m lookdown.results.json_schema > docs/results.schema.json`."""

import json

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from lookdown.results.field import FieldResults
from lookdown.results.study import Results


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        # A title would only repeat the key.
        return False


def schema_text() -> str:
    """The schema, as docs/results.schema.json holds it. The file is a study's results or a field test's."""
    schema = TypeAdapter(Results | FieldResults).json_schema(schema_generator=_WithoutFieldTitles)
    return json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **schema}, indent=1)


if __name__ == "__main__":
    print(schema_text())
