"""What is injected: settings, store, hub, language models and compute."""
