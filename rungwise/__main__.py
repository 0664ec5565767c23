"""`python -m rungwise`."""

from rungwise.cli import main

main()
