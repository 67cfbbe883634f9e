"""The ServerApp: typed run config in, strategy run, results out."""

from server_app.entry import make_server_app

app = make_server_app()

__all__ = ["app", "make_server_app"]
