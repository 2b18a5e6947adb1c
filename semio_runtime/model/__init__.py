"""Data and its validation: everything that the other layers hand to each other."""
