"""What the built-in vendors' connectors have in common."""
