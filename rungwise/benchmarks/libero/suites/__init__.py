"""Each module here is one benchmark: `chain.py` is `libero-chain`."""
