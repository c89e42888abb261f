"""Prints the OpenAPI schema, from which `npm run check` generates the frontend's API types."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from paretoboard.api.app import create_app
from paretoboard.config import Config

with TemporaryDirectory() as data_directory:
    print(json.dumps(create_app(Config(data_dir=Path(data_directory), database_url=None)).openapi()))
