"""QuickBooks Online: its contracts and its stand-in."""
