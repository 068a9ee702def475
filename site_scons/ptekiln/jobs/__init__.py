"""Stages run in child processes: they can be interrupted, run in parallel, and keep their chatter in a log.

A stage is a function of keyword arguments. It returns a note for its line on screen, reports progress and warnings
through `logging`, and raises `KilnError` for a failure that the user can act on.
"""
