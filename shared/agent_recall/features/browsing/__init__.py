"""Ways through memories other than a search: by session, time, file, commit and image."""
