"""Facts in; plans, obstacles and verdicts out. The only layer that talks to Prolog."""
