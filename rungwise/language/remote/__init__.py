"""Models behind an HTTP API: hosted ones, and servers that the user or Rungwise starts."""
