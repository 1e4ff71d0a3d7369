"""Prints pip's index, then the host of its files if the index is pip's default."""

import importlib
from typing import Any

# pip has no public way to print a default.
pip: Any = importlib.import_module("pip._internal.commands")
default: Any = importlib.import_module("pip._internal.models.index").PyPI
index: str = pip.create_command("install").parse_args([])[0].index_url
print(index)
if index.rstrip("/") == default.simple_url.rstrip("/"):
    print(f"https://{default.file_storage_domain}")
