"""Working with git: cached mirrors of remote repositories, the user's checkout, trees, and their differences."""
