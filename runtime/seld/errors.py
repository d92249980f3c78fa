"""Errors that a user can act on. Each message is one line that names the cause."""


class SeldError(Exception):
    """Base of every error that seld-edge raises on purpose."""


class AudioError(SeldError, ValueError):
    """Audio that cannot be used."""


class ModelError(SeldError, ValueError):
    """A model file or checkpoint that cannot be used."""


class LabelError(SeldError, ValueError):
    """A label file that cannot be read with certainty."""


class SettingsError(SeldError, ValueError):
    """A recipe, option or data folder that cannot be used."""


class BackendError(SeldError, RuntimeError):
    """An inference engine that is missing or failed."""
