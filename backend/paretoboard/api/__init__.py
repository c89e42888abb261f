"""The REST API. A route parses its request, calls one function in `services`, and returns the result."""
