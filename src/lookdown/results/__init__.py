"""Typed results, from the scorer to the report. results.json is their serialised form."""
