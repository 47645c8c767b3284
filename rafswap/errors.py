"""What can go wrong. Each message names the cause and says what to do."""


class RAFSwapError(Exception):
    """The base of every error that RAFSwap raises on purpose."""


class UnreadablePhotoError(RAFSwapError):
    """A photo is missing, damaged or not a picture."""


class NoFaceError(RAFSwapError):
    """A photo shows no face that can be used."""


class NudityError(RAFSwapError):
    """A photo was refused because it seems to show nudity."""


class OptionError(RAFSwapError, ValueError):
    """An argument is not among the values that it can take."""


class SaveError(RAFSwapError):
    """A result could not be written."""


class ModelError(RAFSwapError):
    """A model could not be found, loaded or run."""


class TrainingError(RAFSwapError):
    """Training data or a checkpoint cannot be used."""
