"""Running a command on a version of a project, confined."""
