"""Copying a library to a folder or a bucket while it is in use, and bringing it back."""
