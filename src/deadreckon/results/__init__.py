"""What the workflows find, as frozen records. Each one's fields are the keys of its JSON, and ``report`` shows it."""
