"""The built-in connectors, one folder a vendor."""
