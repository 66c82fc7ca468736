"""Wave functions of good J, and the way between them and the M scheme."""
