"""The stages of a study, its run folder and the cache."""
