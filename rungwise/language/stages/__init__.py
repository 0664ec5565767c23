"""The three stages of a language benchmark."""
