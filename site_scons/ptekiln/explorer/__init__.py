"""Graphs and overlays for Model Explorer, and a server for its web app."""
