"""A package, so that the browser, whose driver occupies this thread's event loop, ends with these tests."""
