"""Microphone arrays, and turning their channels into AmbiX."""
