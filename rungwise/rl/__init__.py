"""What the reinforcement-learning studies share: their data flow, learners and games."""
