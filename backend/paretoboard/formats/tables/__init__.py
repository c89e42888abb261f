"""Tables in files, as people and other tools save them."""
