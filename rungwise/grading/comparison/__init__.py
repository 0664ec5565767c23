"""From two typed values to whether they are the same."""
