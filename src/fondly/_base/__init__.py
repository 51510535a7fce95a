"""Small parts that every other package builds on."""
