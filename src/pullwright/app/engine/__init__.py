"""The steps of every job on a pull request or an issue: gather, decide, deliver and publish.

The CLI and the Action run them in one process. The server stores the progress after each step, to survive a restart.
"""
