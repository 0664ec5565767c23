"""What runs beside an arm: its limits, its watchdog and its operator. Clients can change none."""
