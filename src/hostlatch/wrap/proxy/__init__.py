"""Carries admitted requests to the tool, and its replies back."""
