"""Labelled Ambisonic scenes from mono clips."""
