"""From a model to its posterior, its draws and their validation, as functions in memory."""
