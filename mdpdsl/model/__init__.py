"""The compiled model and its parts."""
