"""Configurations as JSON files, and the search for the best one."""
