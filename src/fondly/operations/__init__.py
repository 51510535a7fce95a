"""Every public operation, defined once for `Engine`, `Client`, their async twins and the HTTP routes."""
