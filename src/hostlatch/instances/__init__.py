"""Running tools, as `list`, `url`, `revoke` and the rest see them."""
