"""What exists: the assets and checks that follow from each benchmark."""
