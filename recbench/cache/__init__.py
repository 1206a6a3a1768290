"""Stages: functions from inputs to files, keyed, locked and seeded."""
