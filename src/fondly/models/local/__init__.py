"""The embedded chat model: llama.cpp in a child process that every user of a data folder shares."""
