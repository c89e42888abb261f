"""Agents, their networks, and their checkpoint and export formats."""
