"""Named observables and their operators. There are no statistics here."""
