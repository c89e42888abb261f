"""Environments that ship with Paretoboard."""
