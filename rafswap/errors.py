"""What can go wrong. Each message names the cause and says what to do."""


class RAFSwapError(Exception):
    """The base of every error that RAFSwap raises on purpose."""


class UnreadablePhotoError(RAFSwapError):
    """A source or target is missing, damaged or not a picture."""


class NoFaceError(RAFSwapError):
    """A source or target shows no face that can be swapped."""


class NudityError(RAFSwapError):
    """A source or target was refused because it seems to show nudity."""


class SaveError(RAFSwapError):
    """A result could not be written."""


class ModelError(RAFSwapError):
    """A model could not be found, loaded or run."""


class TrainingError(RAFSwapError):
    """Training data or a checkpoint cannot be used."""
