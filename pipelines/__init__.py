"""What runs when: definitions, jobs, schedules and sensors."""
