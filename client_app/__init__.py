"""The ClientApp, honest and malicious."""

from client_app.handlers import make_client_app

app = make_client_app()

__all__ = ["app", "make_client_app"]
