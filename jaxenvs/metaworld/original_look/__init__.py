"""`look="original"`: our states, drawn by MuJoCo with the installed `metaworld`'s own assets."""
