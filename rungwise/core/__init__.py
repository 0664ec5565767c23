"""What every benchmark shares: trials, statistics, claims, the store and users' tables."""
