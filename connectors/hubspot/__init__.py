"""HubSpot: its contracts and its stand-in."""
