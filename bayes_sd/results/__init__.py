"""A posterior with its draws, in memory or read from a folder, and what is made from one."""
